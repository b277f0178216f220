//! What the driver loads, PTX or a cubin, and the kernels and variables in it.

use std::collections::BTreeMap;

use object::read::elf::{ElfFile64, FileHeader, Sym};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, elf};

use crate::launch::{Parameter, ParameterKind, Signature};
use crate::syntax::{Module, Space, text_span};
use crate::{Error, ErrorKind};

const EM_CUDA: u16 = 190;
/// In a symbol's `st_other`, the mark of a kernel.
const STO_CUDA_ENTRY: u8 = 0x10;

// A `.nv.info` section holds attributes, which `cuobjdump -elf` lists under these names.
const EIFMT_SVAL: u8 = 4;
const EIATTR_MAX_THREADS: u8 = 0x05;
const EIATTR_REQNTID: u8 = 0x10;
const EIATTR_KPARAM_INFO: u8 = 0x17;
const EIATTR_KPARAM_INFO_V2: u8 = 0x45;

pub struct Image<'a> {
    /// Without a byte-order mark, which the driver would refuse.
    pub bytes: &'a [u8],
    pub is_cubin: bool,
    pub kernels: Vec<Signature>,
    /// The names of the `.global` variables.
    pub variables: Vec<String>,
}

impl<'a> Image<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, Error> {
        if file.starts_with(b"\x7fELF") {
            let unreadable = |cause| Error::new(ErrorKind::Input, format!("this is not a whole cubin: {cause}"));
            return Self::cubin(file).map_err(unreadable);
        }
        let module = Module::parse(file)?;
        let globals = module.variables.iter().filter(|variable| variable.space == Space::Global);
        let names = globals.flat_map(|variable| &variable.declarators).map(|one| one.name.text(file));
        Ok(Self {
            bytes: text_span(file)?.text(file),
            is_cubin: false,
            kernels: Signature::all(&module),
            variables: names.map(|name| String::from_utf8_lossy(name).into_owned()).collect(),
        })
    }

    pub fn kernel(&self, name: &str) -> Option<&Signature> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    fn cubin(file: &'a [u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let cubin = ElfFile64::<Endianness>::parse(file)?;
        if cubin.elf_header().e_machine(cubin.endian()) != elf::Machine(EM_CUDA) {
            return Err("it holds no GPU code".into());
        }
        // The driver takes no length, so all that it will read must be there.
        let sections: BTreeMap<_, _> =
            cubin.sections().map(|section| Ok((section.name()?, section.data()?))).collect::<object::Result<_>>()?;
        let mut image = Self { bytes: file, is_cubin: true, kernels: Vec::new(), variables: Vec::new() };
        for symbol in cubin.symbols() {
            let Some(section) = symbol.section_index() else { continue };
            let (name, section) = (symbol.name()?, cubin.section_by_index(section)?.name()?);
            if section.starts_with(".text.") && symbol.elf_symbol().st_other().0 & STO_CUDA_ENTRY != 0 {
                let attributes = sections.get(&*format!(".nv.info.{name}")).ok_or("a kernel has no attributes")?;
                image.kernels.push(signature(name, attributes).ok_or("a kernel's attributes are malformed")?);
            } else if section.starts_with(".nv.global") && symbol.size() > 0 {
                image.variables.push(name.into());
            }
        }
        Ok(image)
    }
}

fn signature(name: &str, mut attributes: &[u8]) -> Option<Signature> {
    let (mut kernel, mut sizes) = (Signature { name: name.into(), ..Signature::default() }, BTreeMap::new());
    while let Some((&[format, attribute, low, high], rest)) = attributes.split_first_chunk() {
        // Other formats keep their value in the place of the length.
        let length = if format == EIFMT_SVAL { u16::from_le_bytes([low, high]).into() } else { 0 };
        let value;
        (value, attributes) = rest.split_at_checked(length)?;
        let words: Vec<u64> = value.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect();
        match (attribute, &words[..]) {
            (EIATTR_KPARAM_INFO, &[_, place, flags]) => drop(sizes.insert(place & 0xffff, flags >> 18)),
            (EIATTR_KPARAM_INFO_V2, &[_, place, flags]) => drop(sizes.insert(place & 0xffff, flags & 0xffff)),
            (EIATTR_REQNTID, &[x, y, z]) => kernel.required_threads = Some([x, y, z]),
            (EIATTR_MAX_THREADS, &[x, y, z]) => kernel.max_threads = Some((x * y).saturating_mul(z)),
            _ => {}
        }
    }
    let parameter = |ordinal| Some(Parameter { size: *sizes.get(&ordinal)? as usize, kind: ParameterKind::Untyped });
    kernel.parameters = (0..sizes.len() as u64).map(parameter).collect::<Option<_>>()?;
    Some(kernel)
}
