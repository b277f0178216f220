//! A list of launches, and which of them are for a module.

use std::fmt;
use std::path::Path;

use super::description::Launch;
use super::notation::quoted;
use super::signature::Signature;
use super::{read, write};
use crate::Error;

/// The launches of one file, in order. It displays as TOML that reads back equal.
///
/// Equality and the hash leave out the file's name, comments and layout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LaunchFile {
    pub launches: Vec<Launch>,
}

/// A launch that is meant for a module.
#[derive(Clone, Debug)]
pub struct Match<'a, 'k> {
    /// The launch's place in its file.
    pub index: usize,
    pub launch: &'a Launch,
    /// An error if the launch's regular expression matches several kernels.
    pub kernel: Result<&'k Signature, Error>,
}

impl LaunchFile {
    /// Reads a launch file. `name` is its path, for messages.
    pub fn parse(name: &str, text: &[u8]) -> Result<Self, Error> {
        Ok(Self { launches: read::launches(name, text)? })
    }

    /// The launches for the module at `path`, which has `kernels`.
    ///
    /// Without a path there is no telling whether a launch's `file` fits, so such a launch must name its kernel in full.
    pub fn matches<'a, 'k>(&'a self, path: Option<&Path>, kernels: &'k [Signature]) -> Vec<Match<'a, 'k>> {
        let candidates = self.launches.iter().enumerate();
        let candidates = candidates.filter(|(_, launch)| path.is_none_or(|path| launch.is_for_file(path)));
        let matched = |(index, launch): (usize, &'a Launch)| {
            let kernel = match kernels.iter().find(|kernel| kernel.name == launch.kernel.as_str()) {
                Some(named) => Ok(named),
                None if path.is_none() && launch.file.is_some() => return None,
                None => search(launch, kernels)?,
            };
            Some(Match { index, launch, kernel })
        };
        candidates.filter_map(matched).collect()
    }
}

fn search<'k>(launch: &Launch, kernels: &'k [Signature]) -> Option<Result<&'k Signature, Error>> {
    let mut found = kernels.iter().filter(|kernel| launch.kernel.is_found_in(&kernel.name));
    let first = found.next()?;
    let Some(second) = found.next() else { return Some(Ok(first)) };
    let (pattern, count) = (quoted(launch.kernel.as_str()), found.count() + 2);
    let cause = format!("{pattern} matches {count} kernels, such as `{}` and `{}`", first.name, second.name);
    Some(Err(launch.error(cause)))
}

impl fmt::Display for LaunchFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "format = {}", read::FORMAT)?;
        self.launches.iter().try_for_each(|launch| write::launch(launch, out))
    }
}
