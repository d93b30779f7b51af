from leanagentrl.spec.progress import Progress
from leanagentrl_operator.metrics import JobStates
from tests.operator.world import World, exited


def ones(states):
    samples = [sample for family in states.collect() for sample in family.samples]
    return {(each.name, *each.labels.values()) for each in samples if each.value}


def test_a_job_is_held_up_until_its_run_begins_and_not_while_it_is_suspended():
    world, states = World(), JobStates()

    def is_held_up():
        states.note("run", world.status)
        return ("larl_job_held_up", "run") in ones(states)

    world.settle()
    assert is_held_up()
    world.start(Progress(preparing="downloading weights"))
    assert is_held_up()
    world.start()
    assert not is_held_up()
    world.change(suspend=True)
    assert not is_held_up()
    states.note_deleted("run")
    assert ones(states) == set()


def test_a_failure_outlasts_its_job_for_a_while_unless_the_name_is_used_again():
    world, now = World().start(), [0]
    states = JobStates(lambda: now[0])
    running = world.status
    world.end("coordinator", exited(2))
    world.settle()
    for name in ("gone", "again"):
        states.note(name, world.status)
        states.note_deleted(name)
    states.note("again", running)
    now[0] = 600
    assert ones(states) == {("larl_job_failed", "gone"), ("larl_operator_jobs", "Running")}
    now[0] = 1000
    assert ones(states) == {("larl_operator_jobs", "Running")}
