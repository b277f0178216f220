//! Chooses the functions to optimize by name.

use regex_lite::Regex;

use crate::demangle::demangle;
use crate::{Error, ErrorKind};

#[derive(Clone)]
pub struct KernelFilter {
    wanted: Vec<Regex>,
    skipped: Vec<Regex>,
}

impl KernelFilter {
    /// With no `wanted` pattern, every function is wanted.
    pub fn new(wanted: &[String], skipped: &[String]) -> Result<Self, Error> {
        let compile = |pattern: &String| {
            let refusal = |cause| format!("`{pattern}` is not a regular expression: {cause}");
            Regex::new(pattern).map_err(|cause| Error::new(ErrorKind::Options, refusal(cause)))
        };
        let compile_all = |patterns: &[String]| patterns.iter().map(compile).collect::<Result<_, _>>();
        Ok(Self { wanted: compile_all(wanted)?, skipped: compile_all(skipped)? })
    }

    pub fn admits(&self, name: &[u8]) -> bool {
        if self.wanted.is_empty() && self.skipped.is_empty() {
            return true;
        }
        let name = String::from_utf8_lossy(name);
        let demangled = demangle(&name);
        let matches = |regex: &Regex| regex.is_match(&name) || demangled.as_ref().is_some_and(|it| regex.is_match(it));
        (self.wanted.is_empty() || self.wanted.iter().any(matches)) && !self.skipped.iter().any(matches)
    }
}
