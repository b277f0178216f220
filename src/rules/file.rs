//! Loads a user's rule file.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::Rule;
use super::outline::{self, Fault};
use super::rule::RuleText;
use crate::Error;

const MAX_INSTANCES: usize = 4096;

/// A user's rules.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RuleFile {
    /// The path, for messages. Its stem names the rules' group, unless a `group` line does.
    pub name: String,
    pub text: Vec<u8>,
}

impl RuleFile {
    /// Parses every rule whole. Whether they are true is another matter.
    pub fn parse(&self) -> Result<Vec<Rule>, Error> {
        let rules = self.cut()?;
        rules.iter().flat_map(Rule::instances).try_for_each(|instance| instance.map(drop))?;
        Ok(rules)
    }

    /// The rules, with their bodies still to be parsed.
    pub(super) fn cut(&self) -> Result<Vec<Rule>, Error> {
        let in_file = |error| Error { kind: crate::ErrorKind::Rules, file: Some(self.name.clone()), ..error };
        let text = crate::syntax::text_span(&self.text).map_err(in_file)?.text(&self.text);
        let source =
            RuleText { name: self.name.clone().into(), text: String::from_utf8_lossy(text).into_owned().into() };
        let source = Arc::new(source);
        let group = Path::new(&self.name).file_stem().unwrap_or_default().to_string_lossy().replace([',', ' '], "-");
        let outlines = outline::cut(&source.text, &group)
            .map_err(|Fault { at, cause }| source.error(source.text.len() - at.len(), cause))?;
        let rules: Vec<_> = outlines
            .into_iter()
            .map(|(name, outline)| Rule {
                source: source.clone(),
                name: name.into(),
                outline,
                is_built_in: false,
                changes_nans: OnceLock::new(),
            })
            .collect();
        if rules.is_empty() {
            return Err(in_file(Error::new(crate::ErrorKind::Rules, "the file holds no rule").at(text, 0)));
        }
        for rule in &rules {
            if rule.is_pass() {
                return Err(rule.error("a `pass` is written in Rust, so only a built-in group can have one"));
            }
            if rule.instance_count() > MAX_INSTANCES {
                return Err(rule.error(format!("the `for` lists make more than {MAX_INSTANCES} instances")));
            }
        }
        Ok(rules)
    }
}
