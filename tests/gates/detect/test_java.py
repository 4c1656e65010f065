"""Maven and Gradle, offline, with the plugins and libraries that Debian packages."""

import pytest

from tests.support.adoption import Adopter
from tests.support.tools import need, watch

pytestmark = pytest.mark.service

DEBIAN = "file:///usr/share/maven-repo"
CALC = "package shop;\n\npublic class Calc {\n  public static int twice(int x) { return 2 * x; }\n"
TEST = """package shop;

public class {0} {{
  @org.junit.Test public void doubles() {{ org.junit.Assert.assertEquals(4, Calc.twice(2)); }}
}}
"""
FAILING = TEST.format("MoreTest").replace("(4,", "(5,")
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>shop</groupId><artifactId>{}</artifactId><version>1</version>{}</project>
"""
PARENT = """<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>
<properties><maven.compiler.source>11</maven.compiler.source>
<maven.compiler.target>11</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
<version>4.x</version><scope>test</scope></dependency></dependencies>"""
CHILD = "<parent><groupId>shop</groupId><artifactId>all</artifactId><version>1</version></parent>"
NEEDS_CORE = """<dependencies><dependency><groupId>shop</groupId><artifactId>core</artifactId>
<version>1</version></dependency></dependencies>"""
GRADLE = f"""subprojects {{
  apply plugin: 'java'
  apply plugin: 'jacoco'
  repositories {{ maven {{ url = '{DEBIAN}' }} }}
  dependencies {{ testImplementation 'junit:junit:4.x' }}
  compileJava.options.release = 11
  compileTestJava.options.release = 11
  jacoco.toolVersion = '0.8.6'
  jacocoTestReport.reports.xml.required = true
}}
project(':app') {{ dependencies {{ implementation project(':core') }} }}
"""


def test_maven_tests_every_module_and_all_their_report_files_are_read(tmp_path, monkeypatch):
    need(monkeypatch, "mvn")
    mirror = f"<mirror><id>debian</id><mirrorOf>*</mirrorOf><url>{DEBIAN}</url></mirror>"
    local = f"<localRepository>{tmp_path}/m2</localRepository>"
    (tmp_path / "settings.xml").write_text(
        f"<settings>{local}<mirrors>{mirror}</mirrors></settings>"
    )
    source = "core/src/main/java/shop/Calc.java"
    files = {
        ".mvn/maven.config": f"--settings={tmp_path}/settings.xml",
        "pom.xml": POM.format("all", PARENT),
        "core/pom.xml": POM.format("core", CHILD),
        "app/pom.xml": POM.format("app", CHILD + NEEDS_CORE),
        source: f"{CALC}}}\n",
        "core/src/test/java/shop/CalcTest.java": TEST.format("CalcTest"),
        "core/src/test/java/shop/MoreTest.java": TEST.format("MoreTest"),
        "app/src/test/java/shop/AppTest.java": TEST.format("AppTest"),
    }
    project = Adopter(tmp_path, monkeypatch, files)
    assert "works: 3 tests passed" in project.init()
    said = project.verdict({source: f"{CALC.replace('2 *', '3 *')}}}\n"})
    assert "3 tests failed" in said and "app/src/test/java/shop/AppTest.java::doubles" in said

    # A command that was written by hand stops at the first module that fails.
    other = {**files, "core/src/test/java/shop/MoreTest.java": FAILING}
    report = project.gates["tests"]["report"]
    stopping = watch(tmp_path / "other", other, "tests", run="mvn --batch-mode test", report=report)
    assert stopping.check().summary == "an old failure keeps the later suites from running"


def test_gradle_tests_every_module_and_jacoco_finds_an_untested_line(tmp_path, monkeypatch):
    need(monkeypatch, "gradle")
    monkeypatch.setenv("GRADLE_USER_HOME", str(tmp_path / "gradle"))
    source = "core/src/main/java/shop/Calc.java"
    files = {
        "settings.gradle": "include 'core', 'app'\n",
        "build.gradle": GRADLE,
        source: f"{CALC}}}\n",
        "core/src/test/java/shop/CalcTest.java": TEST.format("CalcTest"),
        "app/src/test/java/shop/AppTest.java": TEST.format("AppTest"),
    }
    project = Adopter(tmp_path, monkeypatch, files)
    assert "works: 2 tests passed, with coverage" in project.init()
    said = project.verdict({source: f"{CALC.replace('2 *', '3 *')}}}\n"})
    assert "2 tests failed" in said and "app/src/test/java/shop/AppTest.java::doubles" in said
    half = "  public static int half(int x) { return x / 2; }\n"
    said = project.verdict({source: f"{CALC.replace('2 * x', 'x + x')}{half}}}\n"})
    assert "cover 1 of 2 added lines" in said and f"{source}: no test runs line 5" in said
