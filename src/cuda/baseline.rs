//! Holds an edited module against its original under one ptxas.

use super::rounding::{Choices, Difference, Listing, Origins, differences};
use super::{Assembler, Assembly, AssemblyError, Ptxas};
use crate::edit::{Edit, Optimized};

/// A module, assembled with only its header edited.
pub struct Baseline<'p> {
    pub assembly: Assembly,
    assembler: Assembler<'p>,
    choices: Choices,
}

impl<'p> Baseline<'p> {
    /// `ptxas` must write [line tables](Ptxas::with_line_tables).
    pub fn new(ptxas: &'p Ptxas, module: &Optimized) -> Result<Self, AssemblyError> {
        let original = Optimized { source: module.source, header: module.header.clone(), functions: Vec::new() };
        let listing = Listing::new(&original.to_vec())?;
        let (assembly, assembler) = ptxas.assemble(listing.text())?;
        Ok(Self { choices: Choices::read(listing, &assembly), assembly, assembler })
    }

    /// Assembles `module`, which has the same header, and finds the functions that may round otherwise.
    pub fn check(
        &self,
        module: &Optimized,
        is_exact: impl Fn(&Edit) -> bool,
    ) -> Result<(Assembly, Vec<Difference>), AssemblyError> {
        let listing = Listing::new(&module.to_vec())?;
        let assembly = self.assembler.assemble(listing.text())?;
        let (origins, choices) = (Origins::of(module, is_exact), Choices::read(listing, &assembly));
        Ok((assembly, differences(&self.choices, &choices, |offset| origins.get(offset))))
    }
}
