//! Runs the binary in a folder of its own.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A temporary folder, in which commands run.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The names of its files, sorted.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `line` is split as a shell would, and may end in `< FILE`.
    pub fn command(&self, line: &str) -> Command {
        let (line, input) = match line.split_once(" < ") {
            Some((line, name)) => (line, File::open(self.path(name)).unwrap().into()),
            None => (line, Stdio::null()),
        };
        // The tests may have been built on another machine.
        let binary = std::env::var_os("GRIDPROP_BINARY").unwrap_or(env!("CARGO_BIN_EXE_gridprop").into());
        let mut command = Command::new(binary);
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).stdin(input);
        command
    }

    /// Standard output and standard error of a command that must end with this status.
    #[track_caller]
    pub fn ends(&self, line: &str, expected: i32) -> (String, String) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(status.code(), Some(expected), "gridprop {line}\n{stderr}");
        (stdout, stderr)
    }

    /// Standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.ends(line, 0).0
    }

    /// What the command prints with `--json`.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
        serde_json::from_str(&self.run(&format!("{name} --json {rest}"))).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, naming: &str) {
        let (_, message) = self.ends(line, status);
        assert!(message.contains(naming), "gridprop {line}\n{message:?} does not name {naming:?}");
    }
}
