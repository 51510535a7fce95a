"""Readiness, metrics and request ids."""

import uuid

from fondly import ModelFailed
from fondly.recall.encoding import encoder_record
from tests.support.metrics import figure
from tests.support.server import Caller, eventually


def test_a_server_is_ready_while_it_can_use_its_store(server):
    assert server.http.get("/readyz").json() == {"status": "ready"}
    with server.core.resources.database.write() as connection:
        encoder_record.record(connection, "another/encoder", finished=False)
    refusal = server.http.get("/readyz")
    assert (refusal.status_code, refusal.json()) == (503, {"status": "encoder_mismatch"})
    assert server.http.get("/healthz").status_code == 200


def test_a_server_is_not_ready_once_another_has_upgraded_the_store(server):
    with server.core.resources.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    refusal = server.http.get("/readyz")
    assert (refusal.status_code, refusal.json()) == (503, {"status": "store_too_new"})


def test_turns_tokens_sockets_and_the_backlog_are_measured(customer, sam, session, model, clock):
    stream = sam.connect(session)
    usage = stream.turn("I play the cello.")[-1]["usage"]
    model.add(ModelFailed("Down."))
    sam.say(session, "Are you there?", status=502)
    assert figure(customer, "turn_seconds_count", outcome="ok") == 1
    assert figure(customer, "turn_seconds_count", outcome="model_failed") == 1
    assert figure(customer, "first_token_seconds_count") == 1
    assert figure(customer, "recall_seconds_count") == 2
    assert figure(customer, "tokens_total", direction="input") == usage["input_tokens"] > 0
    assert figure(customer, "tokens_total", direction="output") == usage["output_tokens"] > 0
    assert (figure(customer, "sockets"), figure(customer, "background_backlog")) == (1, 0)
    stream.close()
    clock.advance(minutes=1)
    assert figure(customer, "background_backlog") == 1
    eventually(lambda: figure(customer, "sockets") == 0)


def test_requests_are_counted_by_template_and_name_no_one(server, customer):
    customer.person("marguerite")
    customer.get("/v1/end-users/marguerite/facts")
    customer.expect(404, "GET", "/marguerite", who="marguerite")
    route = "/v1/end-users/{user_id}/facts"
    assert figure(customer, "request_seconds_count", method="GET", route=route, status="200") == 1
    assert figure(customer, "request_seconds_count", route="other", status="404") == 1
    assert "marguerite" not in customer.request("GET", "/metrics").text


def test_only_the_operator_reads_metrics(start_server):
    token = "a-token-that-reads-only-metrics"
    server = start_server(metrics_token=token)
    callers = [
        Caller(server, None),
        Caller(server, "wrong"),
        server.customer.person(),
        server.other_customer(),
        server.customer,
        Caller(server, token),
    ]
    assert [each.request("GET", "/metrics").status_code for each in callers] == [401, 401, 403, 403, 200, 200]
    callers[-1].expect(401, "GET", "/v1/agents")


def test_every_answer_has_an_id_which_may_be_the_proxys(server, sam, session):
    def answered_as(offered):
        return server.http.get("/nowhere", headers={"X-Request-ID": offered}).headers["X-Request-ID"]

    proxys = str(uuid.uuid4())
    assert answered_as(proxys) == proxys
    assert len({answered_as("sam@example.com"), answered_as("sam@example.com"), "sam@example.com"}) == 3
    assert sam.connect(session).connection.response.headers["X-Request-ID"]
