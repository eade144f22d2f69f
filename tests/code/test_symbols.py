"""Definitions and references by parsing, and the uses of changed names that a review is shown."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pullwright.code import symbols as symbols_module
from pullwright.code.languages import GRAMMARS
from pullwright.code.outline import SymbolDefinition
from pullwright.code.parser import Parser
from pullwright.code.symbols import Location, Lookup, Symbols
from pullwright.domain.limits import MAX_FILE_BYTES
from pullwright.git.change import Change, compare
from pullwright.git.command import Git
from pullwright.git.objects import borrow
from pullwright.review.find.usages import usages_of_changed_names

# In each sample, `total` is defined on the line marked DEF and used only on the line marked USE.
# Beside it are all its definitions: name, kind, first line and last line.
SCRIPT = """import { tax } from "./tax";
export const LIMIT = 3, other = require("other");
export class Cart {
  items = [];
  @cached
  total(rate) { // DEF
    const local = "total";
  }
}
const show = (cart) =>
  cart.total(1); // USE
"""
SCRIPT_DEFINITIONS = "LIMIT value 2 2, Cart type 3 9, items value 4 4, total function 5 8, show function 10 11"
SAMPLES = {
    "cart.py": (
        """import tax
LIMIT = 3
class Cart:
    items: list
    @cached
    def total(self, rate):  # DEF
        local = "total"
def show(cart):
    return f"{cart.total(1)}"  # USE
""",
        "LIMIT value 2 2, Cart type 3 7, items value 4 4, total function 5 7, show function 8 9",
    ),
    "cart.js": (SCRIPT, SCRIPT_DEFINITIONS),
    "cart.jsx": (SCRIPT.replace("cart.total(1)", "<b>{cart.total(1)}</b>"), SCRIPT_DEFINITIONS),
    "cart.ts": (
        SCRIPT.replace("(rate)", "(rate: { local: number })") + "namespace Shop { export const OPEN = 1; }\n"
        "enum Size { SMALL, LARGE = 2 }\n",
        SCRIPT_DEFINITIONS
        + ", Shop type 12 12, OPEN value 12 12, Size type 13 13, SMALL value 13 13, LARGE value 13 13",
    ),
    "cart.tsx": (SCRIPT.replace("cart.total(1)", "<b>{cart.total(1) as number}</b>"), SCRIPT_DEFINITIONS),
    "cart.go": (
        """package shop
const LOW, HIGH = 1, 2
type Cart struct{ items []int }
func (c *Cart) total(rate int) { // DEF
	var local = "total"
}
func show(cart Cart) {
	cart.total(1) // USE
}
""",
        "LOW value 2 2, HIGH value 2 2, Cart type 3 3, items value 3 3, total function 4 6, show function 7 9",
    ),
    "cart.rs": (
        """mod tax;
const LIMIT: u8 = 3;
#[derive(Debug)]
struct Cart<T> { items: T }
impl<T> Cart<T> {
    #[inline]
    fn total(&self, rate: u8) { // DEF
        let local = "total";
    }
}
fn show(cart: Cart<u8>) {
    println!("{}", cart.total(1)); // USE
}
""",
        "LIMIT value 2 2, Cart type 3 4, items value 4 4, Cart type 5 10, total function 6 9, show function 11 13",
    ),
    "Cart.java": (
        """import shop.Tax;
class Cart {
    @Inject
    private int items;
    Cart() {}
    @Override
    int total(int rate) { // DEF
        String local = "total";
    }
    void show() {
        total(1); // USE
    }
}
""",
        "Cart type 2 13, items value 3 4, Cart function 5 5, total function 6 9, show function 10 12",
    ),
    "Cart.cs": (
        """namespace Shop;
class Cart {
    const int LIMIT = 3;
    int Items { get; set; }
    int Size => 1;
    [Pure]
    int total(int rate) { // DEF
        var local = "total";
    }
    void show() {
        total(1); // USE
    }
}
""",
        "Cart type 2 13, LIMIT value 3 3, Items value 4 4, Size function 5 5, total function 6 9, show function 10 12",
    ),
    "cart.c": (
        """#define LIMIT 3
struct Cart { int (*items)(void); };
static char *
total(struct Cart *cart) { // DEF
    char *local = "total";
}
void show(void) {
    total(0); // USE
}
""",
        "LIMIT value 1 1, Cart type 2 2, items value 2 2, total function 3 6, show function 7 9",
    ),
    "cart.cpp": (
        """class Cart { int items; void clear(); };
template <class T>
int &Cart::total(T rate) { // DEF
    auto local = "total";
}
void show(Cart *cart) {
    cart->total(1); // USE
}
""",
        "Cart type 1 1, items value 1 1, clear function 1 1, total function 2 5, show function 6 8",
    ),
    "cart.rb": (
        """LIMIT = 3
script_local = 1
class Cart
  def total(rate) # DEF
    local = "total"
  end
  def self.show(cart)
    cart.total 1 # USE
  end
end
""",
        "LIMIT value 1 1, Cart type 3 10, total function 4 6, show function 7 9",
    ),
    "Cart.php": (
        """<?php
const LIMIT = 3;
class Cart {
    private $items = [];
    #[Pure]
    function total($rate) { // DEF
        $total = "total";
    }
}
function show($cart) {
    $cart->total(1); // USE
}
""",
        "LIMIT value 2 2, Cart type 3 9, items value 4 4, total function 5 8, show function 10 12",
    ),
    "Cart.kt": (
        """const val LIMIT = 3
class Cart(val items: Int, size: Int) {
    constructor() : this(1, 2)
    @Synchronized
    fun total(rate: Int) { // DEF
        val local = "total"
    }
}
fun show(cart: Cart) {
    cart.total(1) // USE
}
""",
        "LIMIT value 1 1, Cart type 2 8, items value 2 2, Cart function 3 3, total function 4 7, show function 9 11",
    ),
}


@pytest.fixture
def commit(repo, tmp_path):
    """Commit some files, and return the tree."""
    with borrow(Git(repo.path), tmp_path / "objects") as objects:
        yield lambda files: objects.tree(repo.commit(files))


@pytest.fixture
def usages(commit):
    """Commit some files and then an edit of them, and return the usages of that change."""

    def usages(before, edit):
        base, head = commit(before), commit(edit)
        files = compare(base, head)
        change = Change(
            base=base,
            head=head,
            base_commit=None,
            head_commit=None,
            files=files,
            label="",
            by_stranger=False,
            head_by_writer=False,
        )
        return usages_of_changed_names(change, files, head=Symbols(head), base=Symbols(base))

    return usages


@pytest.fixture(scope="module")
def parser():
    return Parser()


def places(lookup):
    return [f"{location.path}:{location.line}" for location in lookup.locations]


def line_with(marker, source):
    return source[: source.index(marker)].count("\n") + 1


@pytest.mark.parametrize("path", SAMPLES)
def test_each_language_has_definitions_and_references(commit, path):
    source, expected = SAMPLES[path]
    symbols = Symbols(commit({path: source.replace("DEF", "DEF total") + "\n"}))
    defined, used = line_with("DEF", source), line_with("USE", source)

    found = [entry.definition for entry in symbols.outline(path).entries]
    assert ", ".join(f"{it.name} {it.kind} {it.first_line} {it.last_line}" for it in found) == expected
    total = symbols.enclosing(path, defined + 1)[-1]
    assert (total.name, total.line) == ("total", defined)
    owner = "" if path == "cart.c" else "Cart"
    assert symbols.definitions("total").locations == (
        Location(path=path, line=defined, last_line=total.last_line, inside=owner),
    )
    assert symbols.references("total") == Lookup(
        locations=(Location(path=path, line=used, last_line=used, inside="show"),), is_complete=True
    )


def test_enclosing_definitions_come_outermost_first(commit):
    symbols = Symbols(commit({"cart.py": SAMPLES["cart.py"][0]}))

    assert symbols.enclosing("cart.py", 5) == [
        SymbolDefinition(name="Cart", kind="type", line=3, first_line=3, last_line=7),
        SymbolDefinition(name="total", kind="function", line=6, first_line=5, last_line=7),
    ]
    assert symbols.enclosing("cart.py", 1) == symbols.enclosing("cart.py", 99) == symbols.enclosing("no.py", 1) == []


def test_a_qualified_name_prefers_its_owner(commit):
    symbols = Symbols(commit({"a.py": "class Bill:\n def total(): ...\nclass Cart:\n def total(): ...\n"}))

    assert places(symbols.definitions("Cart.total")) == places(symbols.definitions("shop::Cart::total")) == ["a.py:4"]
    assert places(symbols.definitions("Other.total")) == ["a.py:2", "a.py:4"]


def test_other_languages_are_searched_as_text(commit):
    files = {
        "a.sh": "deploy() { total; }\nsubtotal\n",
        "a/test_cart.py": "total()\n",
        "cart.py": "def total(): ...\ntotal()\n",
        "yarn.lock": "total\n",
        "cart.min.js": "total()\n",
        "bundle.js": "total();" * 500,
    }
    symbols = Symbols(commit(files))

    assert places(symbols.references("total")) == ["cart.py:2", "a/test_cart.py:1", "a.sh:1"]
    assert places(symbols.definitions("total")) == ["cart.py:1"]
    assert places(symbols.definitions("deploy")) == ["a.sh:1"]
    assert not symbols.is_parsed("a.sh")


@pytest.mark.parametrize("name", ["", ".", "a\nb", "\0", "\ud800", "--help", "[", "x" * 200_000], ids=range(8))
def test_a_name_that_is_no_name_finds_nothing(commit, name):
    symbols = Symbols(commit({"a.py": "a\nb\n"}))

    assert symbols.definitions(name) == symbols.references(name) == Lookup(locations=(), is_complete=True)


def test_lines_are_counted_as_git_counts_them(commit):
    source = b'\xef\xbb\xbfclass A {\r\n// \xff \r \x0c \xe2\x80\xa8\r\n void f() { g("\xfe"); }\r\n int = ;\r\n}\r\n'
    symbols = Symbols(commit({"A.java": source}))

    assert [(found.name, found.line) for found in symbols.enclosing("A.java", 3)] == [("A", 1), ("f", 3)]
    assert places(symbols.references("g")) == ["A.java:3"]


def test_a_file_that_crashes_its_grammar_is_searched_as_text(commit):
    deep = "".join(" " * depth + "if x:\n" for depth in range(1200)) + " " * 1200 + '"a"\n'
    symbols = Symbols(commit({"a.py": "total()\n" + deep, "b.py": "total()\n", "c.py": "#" * (MAX_FILE_BYTES + 1)}))

    assert sorted(places(symbols.references("total"))) == ["a.py:1", "b.py:1"]
    assert symbols.is_parsed("b.py") and not symbols.is_parsed("c.py")


def test_deep_nesting_needs_no_recursion(parser):
    outline = parser.parse("js", b"function f() {" * 5000 + b"g()" + b"}" * 5000)

    assert outline.references["g"] == [1]


def test_a_lookup_says_when_it_stopped_early(commit, monkeypatch):
    monkeypatch.setattr(symbols_module, "_MAX_FILES_A_LOOKUP", 1)
    lookup = Symbols(commit({"a.py": "total()\n", "b.py": "total()\n"})).references("total")

    assert (places(lookup), lookup.is_complete) == (["a.py:1"], False)


def test_a_lookup_survives_a_clone_that_lacks_a_file(commit, repo):
    tree = commit({"data.py": "{}\n"})
    oid = repo.git("rev-parse", "HEAD:data.py")
    (repo.path / ".git/objects" / oid[:2] / oid[2:]).unlink()

    assert Symbols(tree).references("total") == Lookup(locations=(), is_complete=False)


def test_threads_share_a_small_cache(commit, monkeypatch):
    monkeypatch.setattr(symbols_module, "_MAX_CACHED_BYTES", 1500)
    symbols = Symbols(commit({f"{number}.py": f"def f{number}(): ...\n" for number in range(8)}))
    numbers = [*range(8)] * 5

    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda number: symbols.enclosing(f"{number}.py", 1)[0].name, numbers))

    assert names == [f"f{number}" for number in numbers]


def test_no_grammar_is_loaded_into_our_own_process():
    script = "import sys, pullwright.code.symbols; sys.exit('tree_sitter' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@settings(max_examples=200)
@given(
    sample=st.sampled_from(sorted(SAMPLES)),
    edits=st.lists(st.tuples(st.integers(0, 250), st.integers(0, 20), st.binary(max_size=8)), max_size=5),
    other_suffix=st.none() | st.sampled_from(sorted(GRAMMARS)),
)
def test_any_bytes_parse_and_definitions_nest_within_the_file(parser, sample, edits, other_suffix):
    source = bytearray(SAMPLES[sample][0].encode())
    for start, length, replacement in edits:
        source[start : start + length] = replacement

    outline = parser.parse(other_suffix or sample.partition(".")[2], bytes(source))

    for entry in outline.entries:
        inner = entry.definition
        assert 1 <= inner.first_line <= inner.line <= inner.last_line <= source.count(b"\n") + 1
        if entry.parent is not None:
            outer = outline.entries[entry.parent].definition
            assert outer.first_line <= inner.first_line and inner.last_line <= outer.last_line


def test_usages_hold_callers_and_no_noise(usages):
    prices = "from typing import List\ndef price(book):\n    return {}\n"
    before = {
        "prices.py": prices.format(1),
        "web/page.py": "from prices import (\n    price,\n)\n# price\nlabel = 'price'\nif x:\n    show(price(book))\n",
        "web/edited.py": "from prices import price\nprice(1)\n",
        "web/qualified.py": "import prices\nprices.price(book)\nbook.price\n",
        "web/namesake.py": "import prices\ndef price(): ...\nprice()\n",
        "web/variable.py": "def f(price):\n    return price\n",
        "web/other.js": "import { price } from './prices'\nprice()\n",
        "tests/test_prices.py": "from prices import price\nassert price(None)\n",
        "README.md": "Call prices.price()\n",
    }
    edit = {"prices.py": prices.format(2), "web/edited.py": "from prices import price\nprice(1)\nprice(2)\n"}

    assert usages(before, edit) == {
        "prices.py": [
            "web/page.py:7: show(price(book))",
            "web/qualified.py:2: prices.price(book)",
            "tests/test_prices.py:2: assert price(None)",
        ]
    }


@pytest.mark.parametrize("suffix", ["java", "cs"])
def test_a_common_method_is_used_only_where_its_type_is_mentioned(usages, suffix):
    cart = "class Cart {{\n  int get() {{\n    return {};\n  }}\n}}\n"
    before = {
        f"Cart.{suffix}": cart.format(1),
        f"Page.{suffix}": "class Page {\n  void show(ICart cart) {\n    cart.get();\n  }\n}\n",
        f"Other.{suffix}": "class Other {\n  void show(Map map) {\n    map.get();\n  }\n}\n",
        f"Api.{suffix}": "class Api {\n  Cart cart;\n  int get() { return cart.get(); }\n  int f() { get(); }\n}\n",
    }

    assert usages(before, {f"Cart.{suffix}": cart.format(2)}) == {
        f"Cart.{suffix}": [f"Api.{suffix}:3: int get() {{ return cart.get(); }}", f"Page.{suffix}:3: cart.get();"]
    }


def test_removed_names_come_first_and_many_uses_are_counted(usages):
    cart = "export class Cart {{\n  addItem() {{\n    return {};\n  }}\n  {}() {{}}\n}}\n"
    before = {"cart.ts": cart.format(1, "dropItem"), "page.ts": "cart.addItem();\n" * 6 + "cart.dropItem();\n"}

    assert usages(before, {"cart.ts": cart.format(2, "removeItem")}) == {
        "cart.ts": [
            "page.ts:7: cart.dropItem();",
            *(f"page.ts:{line}: cart.addItem();" for line in (1, 2, 3, 4)),
            "… and 2 more uses of addItem",
        ]
    }


def test_a_changed_constructor_is_used_by_the_name_of_its_type(usages):
    cart = "<?php\nclass Cart {{\n  function __construct({}) {{}}\n}}\n"
    before = {"Cart.php": cart.format(""), "page.php": "<?php\nuse Cart;\n$cart = new Cart();\n"}

    assert usages(before, {"Cart.php": cart.format("$tax")}) == {"Cart.php": ["page.php:3: $cart = new Cart();"]}


def test_a_deleted_file_leaves_uses_that_are_redacted_and_cut(usages):
    token = "ghp_" + "a1B2" * 9
    before = {
        "auth.js": "export function signIn() {}\n",
        "page.vue": f"import {{ signIn }} from './auth'\nsignIn('{token}', '{'x ' * 200}')\n",
    }

    [line] = usages(before, {"auth.js": None})["auth.js"]

    assert line.startswith("page.vue:2: signIn(") and line.endswith("more characters]") and token not in line


def test_comments_exports_private_names_and_tests_have_no_usages(usages):
    def files(number):
        return {
            "a.py": f"def add_tax():\n    # {number}\n    pass\n",
            "b.js": f"function addFee() {{ return {number}; }}\n" + "\n" * 9 + "module.exports = {\n  addFee,\n};\n",
            "C.java": f"class C {{\n  private int addTip() {{ return {number}; }}\n}}\n",
            "tests/support.py": f"def make_cart():\n    return {number}\n",
        }

    users = {"use.py": "a.add_tax()\nsupport.make_cart()\n", "D.java": "class D { int x = new C().addTip(); }\n"}

    assert usages(files(1) | users, files(2)) == {}
