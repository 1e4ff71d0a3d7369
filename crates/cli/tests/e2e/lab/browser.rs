//! A real Chromium, driven one step at a time.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::Lab;

pub struct Browser {
    driver: Child,
    answers: RefCell<BufReader<ChildStdout>>,
}

impl Lab {
    pub fn browser(&self) -> Browser {
        if !self.path("agents").exists() {
            crate::agents::install(self);
        }
        // Chromium reserves far more than it uses.
        let usual = self.data_cap.replace(64);
        let mut node = self.command(&["node", "../fixtures/browser.cjs", &self.text("agents/browser")]);
        self.data_cap.set(usual);
        let mut driver = node.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        Browser { answers: BufReader::new(driver.stdout.take().unwrap()).into(), driver }
    }
}

impl Browser {
    /// Waits for the value of an expression, which has the names of `fixtures/browser.cjs`.
    #[track_caller]
    pub fn ask(&self, expression: &str) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{}", expression.replace('\n', " ")).unwrap();
        let mut line = String::new();
        self.answers.borrow_mut().read_line(&mut line).unwrap();
        let answer: Value = serde_json::from_str(&line).expect("the browser answers");
        assert!(answer["error"].is_null(), "{expression}: {}", answer["error"].as_str().unwrap());
        answer["value"].clone()
    }

    /// Writes a page with `proofrange WORDS --out FILE`, and opens it.
    #[track_caller]
    pub fn open_page_of(&self, lab: &Lab, words: &str) {
        lab.shell(&format!("rm -f ../tmp/page.html; proofrange {words} --out ../tmp/page.html")).exits(0);
        self.open(&lab.text("tmp/page.html"));
    }

    /// A path or a URL.
    #[track_caller]
    pub fn open(&self, address: &str) {
        self.ask(&format!("open({})", json!(address)));
    }

    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.ask(&format!("texts({})", json!(selector)))).unwrap()
    }

    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    /// Waits until the page shows this.
    #[track_caller]
    pub fn sees(&self, text: &str) {
        self.ask(&format!("sees({})", json!(text)));
    }

    /// Presses the button of that name, in the card that has the text `within`.
    #[track_caller]
    pub fn press(&self, name: &str, within: &str) {
        self.ask(&format!("press({}, {})", json!(name), json!(within)));
    }

    /// The open page has had no error, fits a phone and a tablet, and passes axe's rules.
    #[track_caller]
    pub fn is_sound(&self) {
        assert_eq!(self.ask("[errors.slice(), await audit()]"), json!([[], []]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // With no more input, the driver closes Chromium.
        _ = self.driver.wait();
    }
}
