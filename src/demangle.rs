//! Names for people.

use cpp_demangle::{DemangleOptions, Symbol};

/// A C++ or Rust function's name as its source has it, without the parameters.
pub fn demangle(name: &str) -> Option<String> {
    // Rust's older scheme is a subset of that of C++, which would leave a hash at the end.
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return Some(format!("{rust:#}"));
    }
    // Without this prefix, a kernel named `f` would be read as the type `float`.
    let symbol = Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?;
    symbol.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_demangled_only_if_they_are_mangled() {
        assert_eq!(demangle("_Z5scaleIfLi4EEvPT_i").unwrap(), "scale<float, 4>");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE").unwrap(), "core::fmt::write");
        assert_eq!(["f", "softmax", "_Z"].map(demangle), [None, None, None]);
    }
}
