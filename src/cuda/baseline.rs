//! Holds an edited module against its original under one ptxas.

use super::rounding::{Choices, Difference, Listing, Origins, differences};
use super::{Assembler, Assembly, AssemblyError, Ptxas};
use crate::edit::{Edit, Optimized};
use crate::isa::Target;
use crate::launch::KernelLaunch;

/// A module, assembled with only its header edited.
pub struct Baseline<'p> {
    pub assembly: Assembly,
    assembler: Assembler<'p>,
    choices: Choices,
    /// By these, costs are estimated.
    launches: Option<&'p [KernelLaunch<'p>]>,
}

impl<'p> Baseline<'p> {
    /// `ptxas` must write [line tables](Ptxas::with_line_tables).
    pub fn new(ptxas: &'p Ptxas, module: &Optimized) -> Result<Self, AssemblyError> {
        Self::assemble(ptxas, module, None)
    }

    /// Each assembly also has [what it executes](Assembly::estimate_costs).
    pub fn with_costs(
        ptxas: &'p Ptxas,
        module: &Optimized,
        launches: &'p [KernelLaunch<'p>],
    ) -> Result<Self, AssemblyError> {
        Self::assemble(ptxas, module, Some(launches))
    }

    fn assemble(
        ptxas: &'p Ptxas,
        module: &Optimized,
        launches: Option<&'p [KernelLaunch<'p>]>,
    ) -> Result<Self, AssemblyError> {
        let original = Optimized { source: module.source, header: module.header.clone(), functions: Vec::new() };
        let listing = Listing::new(&original.to_vec())?;
        let (mut assembly, assembler) = ptxas.assemble(listing.text())?;
        launches.map_or(Ok(()), |launches| assembly.estimate_costs(listing.text(), launches))?;
        Ok(Self { choices: Choices::read(listing, &assembly), assembly, assembler, launches })
    }

    pub fn arch(&self) -> Target {
        self.assembler.arch()
    }

    /// Assembles `module`, which has the same header, and finds the functions that may round otherwise.
    pub fn check(
        &self,
        module: &Optimized,
        is_exact: impl Fn(&Edit) -> bool,
    ) -> Result<(Assembly, Vec<Difference>), AssemblyError> {
        self.check_kernels(module, &[], is_exact)
    }

    /// The same for the named kernels, or for all if none is named.
    pub fn check_kernels(
        &self,
        module: &Optimized,
        kernels: &[&str],
        is_exact: impl Fn(&Edit) -> bool,
    ) -> Result<(Assembly, Vec<Difference>), AssemblyError> {
        let listing = Listing::new(&module.to_vec())?;
        let mut assembly = self.assembler.assemble_kernels(listing.text(), kernels)?;
        self.launches.map_or(Ok(()), |launches| assembly.estimate_costs(listing.text(), launches))?;
        let (origins, choices) = (Origins::of(module, is_exact), Choices::read(listing, &assembly));
        Ok((assembly, differences(&self.choices, &choices, |offset| origins.get(offset))))
    }
}
