//! A rule's body with its `for` lists, from which the text of each instance is made.

/// `for (A, B) in (1, 2), (3, 4)`. The values are row by row.
#[derive(Default)]
pub struct ForList<'a> {
    pub names: Vec<&'a str>,
    pub values: Vec<&'a str>,
}

pub struct Template<'a> {
    pub loops: Vec<ForList<'a>>,
    /// A pass has none.
    pub body: Option<&'a str>,
}

/// The value of each `for` variable in one instance.
pub type ForValues<'a> = [(&'a str, &'a str)];

impl<'a> Template<'a> {
    /// One for each combination of `for` values.
    pub fn instance_count(&self) -> usize {
        let rows = self.loops.iter().map(|each| each.values.len() / each.names.len());
        rows.fold(self.body.is_some().into(), usize::saturating_mul)
    }

    pub fn choice(&self, mut instance: usize) -> Vec<(&'a str, &'a str)> {
        let mut choice = Vec::new();
        for ForList { names, values } in &self.loops {
            let rows = values.len() / names.len();
            choice.extend(names.iter().copied().zip(values[instance % rows * names.len()..].iter().copied()));
            instance /= rows;
        }
        choice
    }

    /// The body with the values put in, and without its comments. It keeps its lines.
    pub fn expand(&self, choice: &ForValues) -> String {
        let mut rest = self.body.unwrap_or_default();
        let mut text = String::with_capacity(rest.len() + 16);
        while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'$' | b'/')) {
            text += &rest[..at];
            rest = &rest[at..];
            // A `for` variable is in capitals, so `$Hx2` is `$H` and `x2`.
            let (word, after) = rest.split_at(1 + rest[1..].bytes().take_while(u8::is_ascii_uppercase).count());
            let (put, after) = match choice.iter().find(|(name, _)| word.strip_prefix('$') == Some(name)) {
                Some(&(_, value)) => (if value == "_" { "" } else { value }, after),
                None if rest.starts_with("//") => ("", &rest[rest.find('\n').unwrap_or(rest.len())..]),
                None => (word, after),
            };
            text += put;
            rest = after;
        }
        text + rest
    }
}
