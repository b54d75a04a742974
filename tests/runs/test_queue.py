from sparkx.runs import queue


async def test_runs_wait_for_a_worker_within_a_limit_and_their_events_and_keys_expire(new_product, monkeypatch):
    monkeypatch.setattr(queue, "MOST_QUEUED", 2)
    product = await new_product(worker=False)
    client, db = await product.client(scopes=["ask", "end-users"]), product.db

    async def submit(person):
        headers = {"X-SparkX-User": person, "Idempotency-Key": "k"}
        return await client.post("/api/v1/runs", json={"question": "Hello"}, headers=headers)

    old, new = [(await submit(person)).json()["run_id"] for person in ("old", "new")]
    refused = await submit("third")
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "10")
    async with product.services.worker.running():
        await product.until("SELECT bool_and(status = 'finished') FROM runs")
    await db.execute("UPDATE run_events SET created_at = now() - interval '25 hours'")
    await db.execute("UPDATE runs SET updated_at = now() - interval '25 hours' WHERE id = %s", [old])
    await db.execute(
        "UPDATE idempotency_keys SET expires_at = now() WHERE note ->> 'run_id' IS DISTINCT FROM %s", [new]
    )
    async with product.services.worker.running():
        await product.until("SELECT count(*) = 1 FROM idempotency_keys")
        await product.until(f"SELECT array_agg(DISTINCT run_id) = '{{{new}}}' FROM run_events")
    events = await client.get(f"/api/v1/runs/{old}/events", headers={"X-SparkX-User": "old"})
    assert [line for line in events.text.splitlines() if line.startswith("event:")] == ["event: done"]
    assert (await submit("new")).json()["run_id"] == new
    assert (await submit("old")).json()["run_id"] != old
