"""Which pool serves a queue that an agent file names."""

import pytest

from covey.fleet.pools import choose_queues, unfinished_queues
from covey_agents import loading
from covey_agents.pools import pools_for
from covey_core.broker.queues import redis_client
from covey_core.errors import SetupError
from covey_core.messages import Message
from covey_core.settings import get_settings
from covey_core.tasks import Request, Route
from covey_store.admin import fleet
from covey_store.tasks import lifecycle
from covey_workers import coverage
from covey_workers.presence import Presence
from covey_workers.worker import Worker
from tests.fleets import Fleet

PLACED = """
import os, pathlib, covey

class Placed(covey.Agent):
    name = "{name}"
    purpose = "Says where it ran."
    queue = "{queue}"
    dedicated = {dedicated}

    def prepare(self):
        pathlib.Path(__file__).with_suffix(".prepared").touch()
        return []

    def respond(self, ctx):
        return os.environ.get("PLACE", "general")
"""


@pytest.fixture
def place(write_agent):
    """Write a Python agent that answers with its worker's PLACE."""

    def write(name, queue, dedicated=False):
        return write_agent(f"{name}.py", PLACED.format(name=name, queue=queue, dedicated=dedicated))

    return write


@pytest.fixture
def start_worker(store, database_url, configure, monkeypatch):
    """The presence of a worker that has been started with these queues, and has beaten once."""
    configure(COVEY_DATABASE_URL=database_url)
    monkeypatch.setattr(coverage, "TAKE_BACK_SECONDS", 0)
    workers = []

    def start(*queues):
        worker = Worker(f"worker-{len(workers)}", get_settings(), redis_client("redis://127.0.0.1:1"), lambda _: None)
        workers.append(worker)
        presence = Presence(worker, list(queues))
        presence.consuming = True
        presence.beat()
        return presence

    yield start
    for worker in workers:
        worker.store.close()


def deploy(store):
    roster = loading.load_roster(get_settings())
    store.write(fleet.adopt_roster, roster.hash, roster)
    return roster


def submit(store, roster, name):
    request = Request(messages=[Message(role="user", content="Where?")])
    route = Route(specialist=name, method="explicit", confidence=1, reason="It was named.")
    task = lifecycle.NewTask(request, route, roster.agents[name].queue, roster.hash)
    store.write(lifecycle.submit, [task])
    return task.id


def queues_after_a_beat(presence):
    presence.beat()
    return presence.queues


@pytest.mark.parametrize("named", [["sandbox"], ["general", "sandbox"]])
def test_general_covers_a_queue_only_while_no_worker_names_it(store, place, start_worker, named):
    place("boxed", "sandbox")
    deploy(store)
    general = start_worker("general")
    assert general.queues == ["general", "sandbox"]
    own = start_worker(*named)
    assert queues_after_a_beat(general) == ["general"]
    own.leave()
    assert queues_after_a_beat(general) == ["general"], "one look may come just after a store outage"
    assert queues_after_a_beat(general) == ["general", "sandbox"]


def test_two_general_workers_do_not_take_each_other_for_a_queues_own(store, place, start_worker):
    place("boxed", "sandbox")
    deploy(store)
    workers = [start_worker("general"), start_worker("general")]
    assert [queues_after_a_beat(each) for each in workers] == [["general", "sandbox"]] * 2


def test_a_message_fetched_before_the_queues_own_worker_came_is_not_run(store, place, start_worker):
    place("boxed", "sandbox")
    task_id = submit(store, deploy(store), "boxed")
    general = start_worker("general")
    assert general.may_run(task_id, "sandbox")
    own = start_worker("sandbox")
    assert not general.may_run(task_id, "sandbox")
    assert own.may_run(task_id, "sandbox")


def test_an_agents_newest_file_says_whether_its_older_tasks_are_dedicated(store, place, start_worker):
    place("boxed", "sandbox")
    before = submit(store, deploy(store), "boxed")
    general = start_worker("general")

    place("boxed", "sandbox", dedicated=True)
    during = submit(store, deploy(store), "boxed")
    assert [general.may_run(each, "sandbox") for each in (before, during)] == [False, False]
    assert queues_after_a_beat(general) == ["general"]

    place("boxed", "sandbox")
    deploy(store)
    assert [general.may_run(each, "sandbox") for each in (before, during)] == [True, True]
    assert queues_after_a_beat(general) == ["general", "sandbox"]


@pytest.mark.parametrize(("dedicated", "covered"), [(False, ["general", "sandbox"]), (True, ["general"])])
def test_the_task_of_a_removed_agent_can_still_be_served(store, place, start_worker, dedicated, covered):
    path = place("boxed", "sandbox", dedicated)
    submit(store, deploy(store), "boxed")
    path.unlink()
    deploy(store)
    assert start_worker("general").queues == covered
    assert choose_queues(get_settings(), "sandbox") == ["sandbox"]


def test_each_built_in_queue_has_a_pool_and_general_serves_the_rest(place):
    place("boxed", "sandbox")
    assert choose_queues(get_settings(), None) == ["general", "image", "judge", "research", "taxonomy"]


def test_a_built_in_that_is_left_out_has_no_pool_unless_one_is_asked_for(configure):
    configure(COVEY_AGENTS="chat")
    assert choose_queues(get_settings(), None) == ["general"]
    assert choose_queues(get_settings(), "image") == ["image"]


def test_a_built_in_that_a_user_has_replaced_keeps_its_pool(place, configure):
    configure(COVEY_AGENTS="taxonomy")
    place("taxonomy", "taxonomy")
    assert choose_queues(get_settings(), None) == ["taxonomy"]


def test_general_never_covers_a_built_ins_queue_even_when_it_is_left_out(store, start_worker, configure):
    submit(store, deploy(store), "taxonomy")
    general = start_worker("general")
    assert general.queues == ["general"]
    configure(COVEY_AGENTS="chat")
    deploy(store)
    assert queues_after_a_beat(general) == ["general"]
    assert pools_for(unfinished_queues(get_settings())) == ["taxonomy"]


def test_a_broken_file_keeps_no_other_agent_from_being_prepared(place, write_agent, start_worker, configure):
    configure(COVEY_AGENTS="boxed")
    path = place("boxed", "sandbox")
    write_agent("broken.py", "def half_typed(:")
    start_worker(*choose_queues(get_settings(), "sandbox")).prepare(True)
    assert path.with_suffix(".prepared").exists()


def test_a_worker_for_an_unknown_queue_is_told_of_the_broken_file_that_may_name_it(write_agent):
    write_agent("broken.py", "def half_typed(:")
    with pytest.raises(SetupError, match=r"No agent uses the queue 'sandbox'.*\n.*broken\.py"):
        choose_queues(get_settings(), "sandbox")


def test_general_prepares_no_dedicated_agent(place, start_worker, configure):
    configure(COVEY_AGENTS="boxed,vaulted")
    paths = [place("boxed", "sandbox"), place("vaulted", "vault", dedicated=True)]
    start_worker("general").prepare(True)
    assert [path.with_suffix(".prepared").exists() for path in paths] == [True, False]


@pytest.mark.full
def test_tasks_move_to_their_own_worker_and_back_unless_they_are_dedicated(place):
    folder = place("boxed", "sandbox").parent
    place("vaulted", "vault", dedicated=True)
    with Fleet(COVEY_AGENTS_DIR=folder, COVEY_AGENTS="boxed,vaulted") as running:
        client = running.client

        def places(name, count):
            ids = [client.submit("Where?", specialist=name).id for _ in range(count)]
            return {client.wait(each, 60).result.text for each in ids}

        assert "The vault queue is dedicated and has no worker" in running.process.output.read_text()
        assert "covey worker --queues vault" in running.run("doctor", check=False).stdout
        waiting = client.submit("Where?", specialist="vaulted")
        assert places("boxed", 1) == {"general"}
        assert client.get(waiting.id).waiting_for.reason == "no_worker"

        own = running.spawn("worker", "--queues", "sandbox,vault", env={"PLACE": "own"})
        assert client.wait(waiting.id, 60).result.text == "own"
        running.wait_until_ready()
        assert places("boxed", 30) == {"own"}

        own.terminate()
        own.wait(30)
        waiting = client.submit("Where?", specialist="vaulted")
        assert places("boxed", 5) == {"general"}
        assert client.get(waiting.id).waiting_for.reason == "no_worker"
