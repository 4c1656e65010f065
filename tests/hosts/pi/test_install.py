"""What only pi's set-up has to get right."""

from tests.support.hosts.installers import failures, save_for_user, set_up


def test_doctor_catches_an_untrusted_pi_folder(project):
    installer = set_up(project, "pi")
    assert "does not trust" in failures(installer)[0]
    save_for_user(".pi/agent/trust.json", {str(project.root.parent): True})
    assert failures(installer) == []
    save_for_user(
        ".pi/agent/trust.json", {str(project.root.parent): True, str(project.root): False}
    )
    assert "does not trust" in failures(installer)[0]
