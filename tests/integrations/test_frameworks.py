import shutil
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/fakes"


def test_the_gate(project):
    suites = "with_langchain", "with_pydantic_ai", "with_openai_agents", "with_google_genai", "with_boto3"
    # Each framework spells the one tool in its own way.
    project.check_the_gate(*suites, rules="prefix-fragmented=off")


def test_the_example_of_a_framework_fake(project):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("snapshots"))
    assert project.pytest("--prefix-snapshot-update").exit_code == 0

    test = project.folder / "test_framework_fake.py"
    test.write_text(test.read_text().replace("in the warehouse", "in the shop"))
    edited = project.pytest("--prefix-snapshot")

    drifted = [name for name, failure in edited.failures.items() if "snapshot-drift" in failure]
    assert drifted == ["test_framework_fake.py::test_answers"]
    assert "in the shop" in edited.output


def test_fake_models_show_native_tools_stored_prompts_and_namespaces(project):
    project.install("with_fake_extras", rules="prefix-fragmented=off")
    assert project.pytest("--prefix-snapshot-update").exit_code == 0
    assert project.pytest("--prefix-snapshot").exit_code == 0

    test = project.folder / "test_with_fake_extras.py"
    test.write_text(test.read_text().replace("EDITED = False", "EDITED = True"))
    edited = project.pytest("--prefix-snapshot")

    assert ["snapshot-drift" in failure for failure in edited.failures.values()] == [True] * 3
