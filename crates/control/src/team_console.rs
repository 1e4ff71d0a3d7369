//! Lets a run find the address of the team's console, for as long as one serves its state folder.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;

use crate::home::Home;

impl Home {
    fn address_file(&self) -> PathBuf {
        self.console().join("address")
    }

    /// Makes the address known until the file that this gives is dropped, or its process ends.
    pub fn announce_console(&self, address: &str) -> io::Result<File> {
        let mut file = File::create(self.address_file())?;
        file.lock_shared()?;
        file.write_all(address.as_bytes())?;
        Ok(file)
    }

    /// The address of the team's console, if one is running.
    pub fn console_address(&self) -> Option<String> {
        let is_held =
            matches!(File::open(self.address_file()).ok()?.try_lock(), Err(TryLockError::WouldBlock));
        fs::read_to_string(self.address_file()).ok().filter(|address| is_held && !address.is_empty())
    }
}
