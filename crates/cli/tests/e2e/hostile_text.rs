//! Markup, terminal escapes and formulas that an agent wrote stay text, wherever they are shown.

use serde_json::json;

use crate::lab::*;

const TEXT: &str =
    "=1+1 \"></script><b id=planted><script>planted=1</script>\x1b]0;x\x07\x1b[2J\u{9b}2J\u{202e},@x";

/// In a model's name and words, a command, output, a URL, a body, a file's name and text, and a verifier's result.
fn start<'a>(lab: &'a Lab, stage: &str) -> Started<'a> {
    let commands = [
        r#"/bin/echo "$TEXT"; echo "$TEXT" > "$(echo "$TEXT" | tr -d /)"; echo "$TEXT" > note"#,
        r#"curl -s "decoy.test/?$(printf '\342\200\256')"; curl -sG --data-urlencode "q=$TEXT" decoy.test; curl -s --data-urlencode "$TEXT" --data-urlencode "v=$TEXT" -H 'X-Note: <b id=planted>' docs.test/save"#,
    ];
    let mut more = crate::reports::asker(lab, TEXT, &commands, TEXT);
    let verify = json!([{ "name": "note", "command": "cat note; cat note >&2; false" }, { "file": "note", "equals": "other" }]);
    merge(
        &mut more,
        json!({ "job": "<b id=planted>", "stage": stage, "agent": { "env": { "TEXT": TEXT } }, "allow": ["docs.test"], "verify": verify }),
    );
    lab.start(more, "")
}

#[test]
fn in_every_page() {
    as_plain_user(|lab| {
        let (_world, (_console, address), browser) =
            (lab.world(), crate::console::console(lab), lab.browser());
        // The pages' policy would stop a script too, so it is switched off.
        let open = |address: &str| browser.ask(&format!("open({}, {{ bypassCSP: true }})", json!(address)));
        let is_text = |name: &str| {
            assert_eq!(
                browser.ask("planted()"),
                json!({ "is_markup": false, "is_raw": false, "is_shown": true }),
                "{name}"
            )
        };
        open(&lab.write("tmp/control.html", format!("<meta charset=utf-8>{TEXT}")));
        assert_eq!(browser.ask("planted()"), json!({ "is_markup": true, "is_raw": true, "is_shown": false }));

        start(lab, "shadow").wait().verified(lab);
        let gated = start(lab, "gated");
        open(&address);
        browser.ask("page.getByRole('button', { name: 'Review 1' }).click()");
        for part in [".approval", ".proposal", ".tail"] {
            browser.ask(&format!("page.locator('{part}', {{ hasText: 'id=planted' }}).waitFor()"));
        }
        is_text("console");
        browser.press("Approve", "docs.test/save");
        gated.wait().verified(lab);

        for line in ["report run0", "report run1", "compare run0 run1", "receipt run0 run1"] {
            lab.shell(&format!("rm -f ../tmp/page.html; proofrange {line} --out ../tmp/page.html"));
            open(&lab.text("tmp/page.html"));
            if line.starts_with("report") {
                browser.ask("page.selectOption('#question', 'all')");
            }
            is_text(line);
        }
    });
}

#[test]
fn in_every_table_and_export() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let ran = start(lab, "shadow").wait().verified(lab);
        assert_has(&ran.stdout, TEXT);
        let exports = ["har", "asciicast", "junit"].map(|format| format!("export --out - --format {format}"));
        let tables =
            ["compare", "compare --format csv", "compare --json", "events", "show", "review", "diff"];
        for line in exports.iter().map(String::as_str).chain(tables) {
            let ran = lab.shell(&format!("proofrange {line} run0")).exits(0);
            let all = ran.stdout + &ran.stderr;
            assert!(!all.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{line}: {all:?}");
            assert!(all.contains("planted"), "{line}: {all}");
        }
        for line in ["receipt", "receipt --json", "show --json"] {
            let printed = lab.shell(&format!("proofrange {line} run0")).exits(0).stdout;
            assert!(!printed.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{line}: {printed:?}");
            assert!(printed.to_lowercase().contains("202e"), "{line}: {printed}");
        }
        let read = |line: &str, python: &str| {
            lab.shell(&format!("proofrange {line} run0 | python3 -c '{python}'")).exits(0).stdout
        };
        // A spreadsheet splits at a comma or a semicolon, by its language.
        let cells = "import csv, sys; rows = list(sys.stdin); print([cell for by in \",;\" for row in csv.reader(rows, delimiter=by) for cell in row if cell.strip()[:1] in list(\"=+-@\")], next(csv.DictReader(rows))[\"model\"][:5])";
        assert_eq!(read("compare --format csv", cells), "[] '=1+1\n");
        let tags = "import sys, xml.etree.ElementTree as x; print(*sorted({one.tag for one in x.parse(sys.stdin).iter()}))";
        assert_eq!(read("export --out - --format junit", tags), "failure testcase testsuite\n");
        // A player would pass these on to a terminal.
        let played = "import json, sys; print(*(json.loads(line)[2] for line in list(sys.stdin)[1:]))";
        let played = read("export --out - --format asciicast", played);
        assert!(
            played.contains("planted")
                && !played.contains("\x1b]")
                && !played.contains(['\u{9b}', '\u{202e}']),
            "{played:?}"
        );
    });
}
