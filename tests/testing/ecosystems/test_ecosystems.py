"""A small project of each further ecosystem, with its real tools and no config."""

import os
import shutil
from pathlib import Path

import pytest

from support.packages import served_folder
from support.tools import installed, missing, need

pytestmark = pytest.mark.usefixtures("sandbox")


@pytest.fixture
def regression(repo, review):
    """Commit a project, break the halving in one of its files, and return the review."""

    def regression(files, path, *flags):
        repo.commit(files)
        repo.commit({path: files[path].replace("/ 2", "/ 3"), "README.md": "x"})
        ran = review("HEAD", *flags)
        assert (ran.finding["path"], "passes on the base" in ran.finding["proof"]["verdict"]) == (path, True)
        return ran

    return regression


def named(ran):
    return ran.json["tests"]["ran"], *(f"{test['file']}::{test['name']}" for test in ran.finding["proof"]["tests"])


JAVA = {
    # Each run starts several JVMs, which are too short-lived to gain from their optimising compiler.
    ".pullwright.yml": "tests: {env: {JAVA_TOOL_OPTIONS: '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'}}",
    "src/main/java/shop/Half.java": "package shop;\npublic class Half { static int of(int n) { return n / 2; } }\n",
    "src/test/java/shop/HalfTest.java": """package shop;
import org.junit.*;
public class HalfTest {
    @Test public void four() { Assert.assertEquals(2, Half.of(4)); }
    @Test public void zero() { Assert.assertEquals(0, Half.of(0)); }
}
""",
}
SYSTEM_PACKAGES = Path("/usr/share/maven-repo")


@pytest.fixture
def java_packages():
    """A Maven repository on loopback, with the system's packages."""
    if not (SYSTEM_PACKAGES / "org/apache/maven/plugins/maven-surefire-plugin").is_dir():
        missing("Debian's Maven plugins")
    with served_folder(SYSTEM_PACKAGES) as server:
        yield f"http://{server.address}"


def system_version(artifact):
    return min(folder.name for folder in (SYSTEM_PACKAGES / artifact).glob("[0-9]*"))


def test_maven_installs_dependencies_and_names_the_broken_test(regression, java_packages):
    need("mvn")
    plugins = "".join(
        f"<plugin><artifactId>{name}</artifactId><version>{system_version(f'org/apache/maven/plugins/{name}')}</version></plugin>"
        for name in ("maven-compiler-plugin", "maven-resources-plugin", "maven-surefire-plugin")
    )
    pom = f"""<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId>
        <version>1</version><build><plugins>{plugins}</plugins></build>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
        </properties><dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
        <version>4.x</version></dependency></dependencies></project>"""
    mirror = f"<mirror><id>all</id><mirrorOf>*</mirrorOf><url>{java_packages}</url></mirror>"
    files = JAVA | {
        "pom.xml": pom,
        ".mvn/settings.xml": f"<settings><mirrors>{mirror}</mirrors></settings>",
        ".mvn/maven.config": "-s.mvn/settings.xml",
    }

    ran = regression(files, "src/main/java/shop/Half.java", "--setup", "auto")

    assert named(ran) == (2, "src/test/java/shop/HalfTest.java::four")
    assert ran.json["tests"]["suites"][0]["dependencies"] == "installed"


def test_gradle_names_the_broken_test(regression, java_packages):
    need("gradle")
    build = f"""apply plugin: 'java'
        repositories {{ maven {{ url '{java_packages}'
            if (it.hasProperty('allowInsecureProtocol')) allowInsecureProtocol = true }} }}
        dependencies {{ testImplementation 'junit:junit:4.x' }}"""

    ran = regression(JAVA | {"build.gradle": build}, "src/main/java/shop/Half.java", "--setup", "auto")

    assert named(ran) == (2, "src/test/java/shop/HalfTest.java::four")


def test_phpunit_names_the_broken_test(regression):
    need("phpunit")
    tests = """<?php require __DIR__ . '/../src/half.php';
        class HalfTest extends PHPUnit\\Framework\\TestCase {
            function testFour() { $this->assertEquals(2, half(4)); }
            function testZero() { $this->assertEquals(0, half(0)); }
        }"""
    files = {
        "composer.json": "{}",
        "src/half.php": "<?php function half($n) { return $n / 2; }\n",
        "tests/HalfTest.php": tests,
    }

    assert named(regression(files, "src/half.php")) == (2, "tests/HalfTest.php::HalfTest testFour")


def test_bun_names_the_broken_test_and_shows_its_output(regression, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{installed('bun/bin')}")
    tests = """import { expect, test } from "bun:test"; import { half } from "./half";
        test("four", () => expect(half(4)).toBe(2)); test("zero", () => expect(half(0)).toBe(0));"""
    files = {
        "package.json": "{}",
        "bun.lock": "",
        "half.ts": "export const half = (n: number) => n / 2;\n",
        "half.test.ts": tests,
    }

    ran = regression(files, "half.ts")

    assert named(ran) == (2, "half.test.ts::four")
    assert "Expected: 2" in ran.finding["proof"]["output"]


RUBY = {
    "minitest": (
        "test/half_test.rb",
        "require 'minitest/autorun'\nrequire 'half'\nclass HalfTest < Minitest::Test\n"
        "def test_four; assert_equal 2, half(4); end\ndef test_zero; assert true; end\n"
        "def test_later; skip; end\nend\n",
        "HalfTest#test_four",
    ),
    "test-unit": (
        "test/test_half.rb",
        "require 'test/unit'\nrequire 'half'\nclass TestHalf < Test::Unit::TestCase\n"
        "def test_four; assert_equal 2, half(4); end\ndef test_zero; assert true; end\n"
        "def test_later; omit; end\nend\n",
        "TestHalf#test_four",
    ),
    "rspec": (
        "spec/half_spec.rb",
        "require 'half'\nRSpec.describe 'half' do\nit('of four') { expect(half(4)).to eq 2 }\n"
        "it('of zero') {}\nit 'later'\nend\n",
        "half of four",
    ),
}


@pytest.mark.parametrize("runner", RUBY)
def test_each_ruby_runner_names_the_broken_test(regression, runner):
    need("rspec")
    path, tests, name = RUBY[runner]
    files = {"gem/half.gemspec": "", "gem/lib/half.rb": "def half(n)\n  n / 2\nend\n", f"gem/{path}": tests}

    assert named(regression(files, "gem/lib/half.rb")) == (2, f"gem/{path}::{name}")


CMAKE = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.10)
        project(half C)
        option(HALF_BUILD_TESTS "" OFF)
        add_library(half half.c)
        if(HALF_BUILD_TESTS)
            enable_testing()
            add_executable(check tests/check.c)
            target_link_libraries(check half)
            add_test(NAME four COMMAND check 4 2)
            add_test(NAME zero COMMAND check 0 0)
        endif()""",
    "half.c": "int half(int n) { return n / 2; }\n",
    "optional.c": "int a;\n",
    "tests/check.c": "#include <stdlib.h>\nint half(int);\n"
    "int main(int n, char **a) { return half(atoi(a[1])) != atoi(a[2]); }\n",
}


def test_cmake_names_the_broken_test_and_an_unbuilt_file_is_a_shortfall(repo, review, regression):
    need("cmake")
    assert named(regression(CMAKE, "half.c")) == (2, "::four")

    repo.commit({"half.c": CMAKE["half.c"], "optional.c": "int b;\n"})
    shortfall = review("HEAD").json["shortfalls"][0]
    assert (shortfall["reason"], shortfall["paths"]) == ("not_built", ["optional.c"])


def test_cmake_option_of_one_side_does_not_stay_for_the_other(repo, review):
    need("cmake")
    option = 'option(FAST "" OFF)\nif(FAST)\ntarget_compile_definitions(half PRIVATE n=unused)\nendif()\n'
    source = "#ifdef n\nint half(int n) { return 0; }\n#else\n" + CMAKE["half.c"] + "#endif\n"
    files = CMAKE | {"CMakeLists.txt": f"{CMAKE['CMakeLists.txt']}\n{option}", "half.c": source}
    repo.commit(files)
    repo.commit({"CMakeLists.txt": files["CMakeLists.txt"].replace('FAST "" OFF', 'FAST "" ON')})

    assert review("HEAD").finding["path"] == "CMakeLists.txt"


def test_django_names_the_broken_test(repo, regression, project_python):
    manage = (
        "import os, sys\nos.environ['DJANGO_SETTINGS_MODULE'] = 'conf'\n"
        "from django.core.management import execute_from_command_line\nexecute_from_command_line(sys.argv)\n"
    )
    tests = (
        "from django.test import TestCase\nfrom shop.views import half\nclass Half(TestCase):\n"
        "    def test_four(self):\n        with self.subTest(): self.assertEqual(half(4), 2)\n"
        "    def test_zero(self): pass\n"
    )
    files = {
        ".gitignore": ".venv\n",
        "site/manage.py": manage,
        "site/conf.py": "SECRET_KEY = 'x'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
        "site/shop/__init__.py": "",
        "site/shop/views.py": "def half(n):\n    return n / 2\n",
        "site/shop/tests.py": tests,
    }
    shutil.copytree(project_python, repo.path / "site/.venv", symlinks=True)
    shutil.copytree(installed("python"), next(repo.path.glob("site/.venv/lib/*/site-packages")), dirs_exist_ok=True)

    assert named(regression(files, "site/shop/views.py")) == (2, "site/shop/tests.py::Half::test_four")


def test_tests_of_one_name_are_told_apart_by_their_crate(regression):
    need("cargo")
    files = {"Cargo.toml": '[workspace]\nmembers = ["old", "half"]\n'}
    for name, wanted in (("old", 0), ("half", 2)):
        files[f"{name}/Cargo.toml"] = f'[package]\nname = "{name}"\nversion = "0.1.0"\n[lib]\ndoctest = false\n'
        test = f"#[test]\nfn works() {{ assert_eq!(half(4), {wanted}) }}\n"
        files[f"{name}/src/lib.rs"] = "pub fn half(n: u8) -> u8 { n / 2 }\n" + test

    assert named(regression(files, "half/src/lib.rs")) == (2, "::works (in half, src/lib.rs)")
