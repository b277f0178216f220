//! The forms that a later PTX has dropped.

use super::{Form, Modifier, Opcode, Platform, Version};

impl Form {
    /// Why a platform no longer has this form, though an older one did.
    pub fn retirement(&self, Platform { version, target }: Platform) -> Option<&'static str> {
        let has_word = |word| self.mnemonic.split('.').any(|own| own == word);
        let is_wmma = self.opcode == Opcode::Other && self.mnemonic.starts_with("wmma.");
        let is_unsynchronized = !self.has(Modifier::Sync) && target.number() >= 70 && version >= Version::new(6, 4);
        Some(match self.opcode {
            Opcode::Shfl if is_unsynchronized => "`shfl` without `.sync` ends with PTX 6.3, from sm_70 on",
            Opcode::Vote if is_unsynchronized => "`vote` without `.sync` ends with PTX 6.3, from sm_70 on",
            _ if is_wmma && version >= Version::new(6, 3) && !has_word("aligned") => {
                "`wmma` without `.aligned` ends with PTX 6.2"
            }
            _ if is_wmma && version >= Version::new(6, 5) && self.has_float && self.has(Modifier::Satfinite) => {
                "`wmma` on floats with `.satfinite` ends with PTX 6.4"
            }
            _ => return None,
        })
    }
}
