"""The Java relay library: its own tests, its jar, and the conformance suite."""

import shlex
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest

from tests.java.processes import JAVA, MINECLAWD_NET, ROOT

JAVA_TESTS = sorted(path.stem for path in (ROOT / "tools/relay/test").rglob("*Test.java"))


def run(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", JAVA_TESTS)
def test_java(test_jar, name):
    vectors = ROOT / "protocol/vectors"
    assert run(*JAVA, f"-Dvectors={vectors}", "-cp", test_jar, "mineclawd.relay.Check", name).startswith(
        "ok "
    )


def test_the_jar_holds_only_the_library(test_jar):
    with zipfile.ZipFile(test_jar.with_name("mineclawd-relay.jar")) as jar:
        names = jar.namelist()
        allowed = jar.read("kubejs.classfilter.txt").decode().removeprefix("+").strip()
    assert allowed.replace(".", "/") + ".class" in names
    classes = {name.removesuffix(".class").split("$")[0] for name in names if name.endswith(".class")}
    assert all((ROOT / "tools/relay/src" / f"{name}.java").exists() for name in classes)


def test_the_library_passes_every_conformance_case(test_jar, tmp_path):
    host = shlex.join([*JAVA, "-jar", str(test_jar), "{gameDir}"])
    report = tmp_path / "report.xml"
    run(*MINECLAWD_NET, "conformance", "relay", "--command", host, "--junit", report)
    results = ElementTree.parse(report)
    assert results.findall(".//testcase")
    assert not results.findall(".//skipped")
