import pytest

from covey_router.app import create_app


@pytest.fixture
def app(make_service):
    return create_app(make_service(COVEY_API_KEY="the-key"))


@pytest.mark.parametrize("path", ["/new", "/mcp/", "/docs/new", "/healthz2", "/console/new/deeper"])
def test_a_new_route_outside_v1_needs_a_key(app, send, path):
    app.add_api_route(path, lambda: "secret")
    assert send(app, "GET", path).status_code == 401
    assert send(app, "GET", path, headers={"Authorization": "Bearer the-key"}).json() == "secret"


@pytest.mark.parametrize("path", ["/", "/console/main.js", "/healthz", "/healthz/", "/docs", "/openapi.json"])
def test_the_console_health_and_the_docs_need_no_key(app, send, path):
    assert send(app, "GET", path, follow_redirects=True).status_code == 200


def test_readiness_needs_no_key(app, send):
    assert send(app, "GET", "/readyz").json()["error"]["code"] == "not_ready"
