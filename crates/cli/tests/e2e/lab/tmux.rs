//! A real terminal.

use super::{Lab, until};

pub struct Tmux<'a>(pub &'a Lab);

impl Tmux<'_> {
    pub fn send(&self, command: &str) -> String {
        self.0.shell(&format!("SHELL=/bin/sh tmux -S ~/tmux {command}")).exits(0).stdout
    }

    pub fn until_shown(&self, text: &str) {
        until(&format!("the screen shows {text}"), || self.send("capture-pane -pJS -").contains(text));
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let screen =
            self.0.shell("tmux -S ~/tmux capture-pane -pJ; tmux -S ~/tmux kill-server; rm -f ~/tmux").stdout;
        println!("The last screen:\n{screen}");
    }
}
