from tests.support.site import new_site, site  # noqa: F401
