"""Which folders hold build output, and which hold source despite their name."""

import json

import pytest


def package(**fields):
    return json.dumps(fields)


@pytest.mark.parametrize(
    ("path", "base"),
    [
        ("src/build/core.py", {}),
        ("src/build/core.py", {".gitignore": "build/\n", "pyproject.toml": ""}),
        ("build/release.sh", {"build/test.sh": "true\n"}),
        ("build/release.sh", {"build/test.sh": "true\n", ".gitignore": "build/*.log\n"}),
        ("build/release.sh", {"build/test.sh": "true\n", ".gitignore": "build/\n"}),
        ("packages/build/src/x.ts", {"packages/build/package.json": package(main="dist/x.js")}),
        ("build/run.js", {"package.json": package(main="lib/a.js", scripts={"build": "node build/run.js"})}),
        ("dist/index.js", {"package.json": package(main="dist/index.js")}),
        ("dist/index.js", {"package.json": "[1]", "tsconfig.json": '{\n// "outDir": "dist"\n}'}),
    ],
)
def test_source_in_a_build_folder_is_read(scanned, path, base):
    assert scanned({path: "x = 1\n"}, base).files[path]["reviewed"]


@pytest.mark.parametrize(
    "base",
    [
        {"web/tsconfig.json": '{"compilerOptions": {"outDir": "./dist"}} // Comment'},
        {"web/package.json": package(main="dist/app.js", scripts={"build": "rollup -c"})},
        {"web/dist/app.js": "0\n", "web/dist/app.js.map": "{}"},
        {"web/package.json": "{}", ".gitignore": "dist\n"},
        {"web/package.json": "{}", "web/.gitignore": "/dist/\n"},
    ],
)
def test_build_output_is_ignored(scanned, base):
    assert scanned({"web/dist/app.js": "1\n"}, base).files["web/dist/app.js"]["reason"] == "ignored: build output"


def test_a_change_cannot_declare_its_own_build_output(scanned):
    ran = scanned({"dist/app.js": "1\n", "dist/app.js.map": "{}", "tsconfig.json": '{"outDir": "dist"}'})

    assert ran.files["dist/app.js"]["reviewed"]
