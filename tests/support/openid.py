"""The package oidc-provider-mock on loopback. It ignores PKCE, so Authlib's check of the verifier is added."""

import logging
import threading
from types import SimpleNamespace

import flask
import httpx
import oidc_provider_mock
from authlib.oauth2.rfc7636.challenge import compare_s256_code_challenge
from oidc_provider_mock._app import AuthorizationCodeGrant
from werkzeug.serving import make_server

# The releases for Python 3.11 register a public client, but then refuse it a token.
AuthorizationCodeGrant.TOKEN_ENDPOINT_AUTH_METHODS = ["client_secret_basic", "client_secret_post", "none"]


class OpenIdProvider:
    """`proven` counts the verifiers that matched. `rewrite` maps a path to a function that changes its JSON reply."""

    def __init__(self):
        self.proven, self.rewrite = 0, {}
        self._challenges = {}
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        app = flask.Flask("oidc_provider_mock")
        oidc_provider_mock.init_app(app, require_client_registration=True, require_nonce=True)
        app.before_request(self._require_pkce)
        app.after_request(self._finish)
        self._http = make_server("127.0.0.1", 0, app, threaded=True)
        # Another site than SparkX's 127.0.0.1, as a browser's cookies see it.
        self.issuer = f"http://localhost:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()

    def register(self, redirect_uri, method="client_secret_basic"):
        body = {"redirect_uris": [redirect_uri], "token_endpoint_auth_method": method}
        client = httpx.post(f"{self.issuer}/oauth2/clients", json=body, trust_env=False).raise_for_status().json()
        return SimpleNamespace(id=client["client_id"], secret=client.get("client_secret") or "none was issued")

    def set_user(self, subject, **claims):
        httpx.put(f"{self.issuer}/users/{subject}", json=claims, trust_env=False).raise_for_status()

    def authorise(self, address, **form):
        """Submits the provider's login form, and returns where it sends the browser."""
        return httpx.URL(httpx.post(str(address), data=form, trust_env=False).headers["location"])

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def _require_pkce(self):
        request = flask.request
        if request.path == "/oauth2/authorize" and request.args.get("code_challenge_method") != "S256":
            return {"error": "invalid_request"}, 400
        if request.path == "/oauth2/token":
            challenge = self._challenges.get(request.form["code"])
            if not compare_s256_code_challenge(request.form.get("code_verifier", ""), challenge):
                return {"error": "invalid_grant"}, 400
            self.proven += 1
        return None

    def _finish(self, response):
        if code := httpx.URL(response.location or "").params.get("code"):
            self._challenges[code] = flask.request.args["code_challenge"]
        if change := self.rewrite.get(flask.request.path):
            response.set_data(flask.json.dumps(change(response.json)))
        return response
