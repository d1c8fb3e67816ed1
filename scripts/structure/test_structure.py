"""Shows that each of the checks can fail, and on what."""

import subprocess
import unittest
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from check import example_problems, gate_problems
from imports import Crate, import_problems
from links import link_problems

ROOT = "mod a; mod b; mod released; pub use a::{Thing as Renamed}; pub use a::inner::*; pub use released::*;"
CRATE = {
    "src/lib.rs": ROOT,
    "src/a/mod.rs": "pub mod inner;\nuse crate::b::B;",
    "src/a/inner.rs": "pub struct Globbed; macro_rules! shout { () => {} }",
    "src/released.rs": "pub use crate::{a::Thing as Old, b::B};",
}


def problems(files: dict[str, str]) -> str:
    with TemporaryDirectory() as folder, chdir(folder):
        subprocess.run(["git", "init", "--quiet"], check=True)
        for name, text in (CRATE | files).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        return "\n".join([*import_problems(Crate(Path("src/lib.rs"), "demo")), *gate_problems(), *example_problems()])


class Links(unittest.TestCase):
    def test_a_missing_file_or_heading_is_named_with_its_line(self) -> None:
        with TemporaryDirectory() as folder, chdir(folder):
            Path("b.md").write_text("## The `lock`, again\n```sh\n# comment\n```\n")
            good = "# Top\n[a](b.md#the-lock-again) [b](#top) [c](https://example.com) `[d](code)`\n```\n[e](code)\n```"
            Path("a.md").write_text(f"{good}\n![f](c.png) [`g`](b.md#comment)\n")
            expected = ["a.md:6: there is no c.png", "a.md:6: b.md has no heading for #comment"]
            self.assertEqual(list(link_problems(Path("a.md"))), expected)


class Structure(unittest.TestCase):
    def test_a_cycle_is_printed_with_a_place_for_each_edge(self) -> None:
        found = problems({"src/b.rs": "/* one\ntwo */ use crate::{\n    c,\n};", "src/c.rs": "use crate::a;"})
        edges = "  src/a/mod.rs:2: a imports b\n  src/b.rs:3: b imports c\n  src/c.rs:1: c imports a"
        self.assertEqual(found, f"demo has an import cycle: a -> b -> c -> a\n{edges}")

    def test_every_way_to_import_counts(self) -> None:
        for name, code in [
            ("b.rs", "fn f<'x>(c: char) { if c == '\"' { crate::a::g::<u8>() } }"),
            ("b.rs", "use crate::{b::{self, B}, a::{Thing, inner::*}};"),
            ("b.rs", "use {std::fs, crate::a};"),
            ("b.rs", "use super::a;"),
            ("b.rs", "use super::*;"),
            ("b.rs", "mod tests { use super::super::a; }"),
            ("b/deep.rs", "use super::super::a;"),
            ("b.rs", "use crate::Renamed;"),
            ("b.rs", "use crate::Globbed;"),
            ("b.rs", "crate::shout!();"),
        ]:
            with self.subTest(code):
                self.assertIn("a -> b -> a", problems({f"src/{name}": code}))

    def test_what_imports_nothing_does_not_count(self) -> None:
        for name, code in [
            ("b.rs", "/// [`crate::a`]\n/* /* nested */ crate::a */"),
            ("b.rs", 'const S: [&str; 2] = ["\\" crate::a", r#"" crate::a"#];'),
            ("b.rs", "mod tests { use super::*; }"),
            ("b/deep.rs", "use super::a; use other::a;"),
        ]:
            with self.subTest(code):
                self.assertEqual(problems({f"src/{name}": code}), "")

    def test_nothing_imports_through_the_released_wrappers(self) -> None:
        for name, code in [("b", "use crate::released::Old;"), ("b", "use crate::Old;"), ("main", "use demo::Old;")]:
            with self.subTest(code):
                self.assertIn(f"src/{name}.rs:1: this imports through released.rs", problems({f"src/{name}.rs": code}))

    def test_a_module_may_pass_on_its_released_items(self) -> None:
        self.assertEqual(problems({"src/b.rs": "pub use crate::released::{B, Old};"}), "")

    def test_only_compat_speaks_of_the_helpdesk(self) -> None:
        self.assertEqual(problems({"gate/base/src/compat.rs": "tickets"}), "")
        for word in ["Tickets", "HELPDESK", "tkt-1"]:
            self.assertIn("gate/src/compat.rs:2", problems({"gate/src/compat.rs": f"\n// {word}"}))

    def test_the_example_stays_short(self) -> None:
        full = {"examples/library/src/main.rs": "\n" * 400, "examples/library/tests/all.rs": "\n"}
        self.assertEqual(problems(full), "")
        self.assertIn("has 401 lines", problems(full | {"examples/library/migrations/1.sql": "\n"}))


if __name__ == "__main__":
    unittest.main()
