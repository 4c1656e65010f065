"""The members that Maven or Gradle builds. Each tool tests its own modules, in their order."""

from collections.abc import Iterator

from orchestrator.gates.detect.found import Member
from orchestrator.gates.detect.layout import Layout, within

_SOURCES = (".java", ".kt", ".scala")
_GRADLE_FILES = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
_MAVEN_CHECKS = {"spotless-maven-plugin": "spotless", "maven-checkstyle-plugin": "checkstyle"}
_GRADLE_CHECKS = {"spotless": "spotlessCheck", "checkstyle": "checkstyleMain checkstyleTest"}


def find_maven(layout: Layout) -> Iterator[Member]:
    for folder, build in _builds(layout, "pom.xml"):
        member = Member(folder, "Maven", _SOURCES, "install Maven and a JDK")
        maven = f"{'./mvnw' if layout.has(folder, 'mvnw') else 'mvn'} --batch-mode"
        # Otherwise an old failure in one module would keep the later ones from being tested.
        phase = "verify" if "maven-failsafe-plugin" in build else "test"
        test = f"{maven} -Dmaven.test.failure.ignore=true {phase}"
        plain = {"run": test, "report": "**/target/*-reports/TEST-*.xml"}
        covered = {
            **plain,
            "run": f"{test} jacoco:report",
            "coverage": "**/target/site/jacoco/jacoco.xml",
        }
        _tests(member, plain, covered if "jacoco-maven-plugin" in build else None)
        for plugin, name in _MAVEN_CHECKS.items():
            if plugin in build:
                member.lint(name, f"{maven} --quiet {name}:check", "if it passes")
        yield member


def find_gradle(layout: Layout) -> Iterator[Member]:
    for folder, build in _builds(layout, *_GRADLE_FILES):
        if layout.has(folder, "pom.xml"):
            continue
        member = Member(folder, "Gradle", _SOURCES, "install Gradle and a JDK")
        # A daemon would not outlive the gate. A test task that is up to date writes no report.
        gradle = f"{'./gradlew' if layout.has(folder, 'gradlew') else 'gradle'} --no-daemon"
        test = f"{gradle} --no-build-cache --continue cleanTest test"
        plain = {"run": test, "report": "**/build/test-results/test/TEST-*.xml"}
        covered = {
            **plain,
            "run": f"{test} cleanJacocoTestReport jacocoTestReport",
            "coverage": "**/build/reports/jacoco/test/jacocoTestReport.xml",
        }
        _tests(member, plain, covered if "jacoco" in build else None)
        for plugin, tasks in _GRADLE_CHECKS.items():
            if plugin in build:
                member.lint(plugin, f"{gradle} --quiet {tasks}", "if it passes")
        yield member


def _builds(layout: Layout, *manifests: str) -> Iterator[tuple[str, str]]:
    """Each outermost build, with the text of all its modules' manifests."""
    folders = layout.folders(*manifests)
    for folder in folders:
        if not layout.is_aside(folder) and sum(within(folder, other) for other in folders) == 1:
            modules = (other for other in folders if within(other, folder))
            yield (
                folder,
                "\n".join(layout.text(each, name) for each in modules for name in manifests),
            )


def _tests(member: Member, plain: dict[str, str], covered: dict[str, str] | None) -> None:
    member.test(*filter(None, (covered, plain)))
    member.no_coverage = "" if covered else "the build has no JaCoCo plugin"
