//! The PTX by which one kernel prints its launches.
//!
//! The first thread of the grid gathers the words in local memory, and counts the launch in a slot that their hash
//! picks. It prints when that count is a power of two, and the line stands for the launches since the last.

use std::iter;

use super::arguments::Arguments;
use crate::edit::Edit;
use crate::ir::{Function, InstructionId, Operand};
use crate::isa::{Effect, Modifier, Opcode};
use crate::launch::recording::line::{ADDRESSES, Field, Header, MULTIPLIER, SIZE_WORDS, TABLE_WORDS, TAG, checksum};
use crate::launch::{Buffer, Signature};

/// Starts every name that a probe declares. In the templates `#` stands for it.
pub const PREFIX: &str = "__ptx_opt_";
pub const VPRINTF: &str = ".extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 arguments);";
const SLOT_BITS: u32 = 8;
/// CUDA's limit for one `printf`. A longer line takes several.
const ARGUMENTS_PER_CALL: usize = 32;

pub struct Probe {
    /// For module scope.
    pub declarations: Vec<String>,
    /// Insertions into the body, in order.
    pub edits: Vec<Edit>,
}

struct Writer<'a> {
    kernel: &'a Function<'a>,
    /// Tells this kernel's variables from those of the others.
    number: usize,
    header: Header,
}

/// A field, its address in the parameter space, and the index of its first word.
struct Placed {
    field: Field,
    position: (usize, usize),
    address: String,
    word: usize,
}

impl Probe {
    pub fn new(kernel: &Function, signature: &Signature, number: usize, line_end: &str) -> Self {
        let Arguments { parameters, tables } = Arguments::of(kernel, signature);
        let writer = Writer { kernel, number, header: Header { kernel: signature.name.clone(), parameters } };
        let fields = writer.fields();
        let mut insertions = Vec::new();
        for table in fields.iter().filter(|placed| matches!(placed.field, Field::Table(_))) {
            insertions.extend(tables[&table.position].iter().map(|&load| (load, writer.capture(load, table))));
        }
        let (mut start, mut end) = (writer.gather(&fields), String::new());
        if insertions.is_empty() {
            start += &format!("{}#start:", writer.report("#start"));
        } else {
            start += "#start:";
            let exits = kernel.instructions().filter(|(_, one)| one.form.effect == Effect::Exit);
            let exits = exits.filter(|(_, one)| one.form.opcode != Opcode::Trap);
            insertions.extend(exits.map(|(id, _)| (id, writer.leave(id))));
            end = format!("@!#first ret;\n#report:\n{}#end:\nret;", writer.report("#end"));
        }
        insertions.sort();

        let lines = |text: &str| text.lines().map(|line| line.trim().replace('#', PREFIX)).collect::<Vec<_>>();
        let (body, indent) = (kernel.outline.body.range(), format!("{line_end}\t"));
        let mut edits = vec![insertion(body.start + 1, format!("{indent}{}", lines(&start).join(&indent)))];
        for (id, text) in insertions {
            edits.push(insertion(kernel[id].span.start as usize, lines(&text).join(&indent) + &indent));
        }
        if !end.is_empty() {
            edits.push(insertion(body.end - 1, format!("\t{}{line_end}", lines(&end).join(&indent))));
        }
        Self { declarations: lines(&writer.declarations()), edits }
    }
}

pub fn insertion(at: usize, text: String) -> Edit {
    Edit { range: at..at, text, ..Edit::default() }
}

impl Writer<'_> {
    fn fields(&self) -> Vec<Placed> {
        let (mut placed, mut word) = (Vec::new(), SIZE_WORDS);
        for (index, (fields, declaration)) in
            iter::zip(&self.header.parameters, &self.kernel.outline.parameters).enumerate()
        {
            let name = String::from_utf8_lossy(declaration.declarators[0].name.text(self.kernel.source));
            let mut offset = 0;
            for &field in fields {
                placed.push(Placed { field, position: (index, offset), address: format!("[{name}+{offset}]"), word });
                (offset, word) = (offset + field.size(), word + field.words());
            }
        }
        placed
    }

    /// The format of each call. The count and the checksum follow the words.
    fn formats(&self) -> Vec<String> {
        let numbers = vec![" %llx"; self.header.words() + 2];
        let mut formats: Vec<_> = numbers.chunks(ARGUMENTS_PER_CALL).map(<[_]>::concat).collect();
        formats[0].insert_str(0, &format!("{TAG}{}", self.header).replace('%', "%%"));
        formats.last_mut().expect("a line has numbers").push('\n');
        formats
    }

    fn declarations(&self) -> String {
        let number = self.number;
        let mut text = format!(".global .align 4 .u32 #counts{number}[{}];\n", 1 << SLOT_BITS);
        for (call, format) in self.formats().into_iter().enumerate() {
            let bytes: Vec<_> = format.bytes().chain([0]).map(|byte| byte.to_string()).collect();
            text +=
                &format!(".global .align 1 .b8 #format{number}_{call}[{}] = {{{}}};\n", bytes.len(), bytes.join(","));
        }
        text
    }

    /// Sends all threads but the first to `#start`, and has that one store the words.
    fn gather(&self, fields: &[Placed]) -> String {
        let mut text = format!(
            ".reg .pred #first, #p;
            .reg .b32 #r, #s;
            .reg .b64 #a, #b, #c, #hash;
            .local .align 8 .b8 #words[{}];
            mov.u32 #r, %tid.x;\n",
            8 * (self.header.words() + 2)
        );
        for index in ["tid.y", "tid.z", "ctaid.x", "ctaid.y", "ctaid.z"] {
            text += &format!("mov.u32 #s, %{index};\nor.b32 #r, #r, #s;\n");
        }
        text += "setp.eq.u32 #first, #r, 0;\n@!#first bra #start;\n";
        let store = |word: usize, value: &str| format!("st.local.u64 [#words+{}], {value};\n", 8 * word);
        let sizes = ["nctaid.x", "nctaid.y", "nctaid.z", "ntid.x", "ntid.y", "ntid.z", "dynamic_smem_size"];
        for (word, size) in sizes.into_iter().enumerate() {
            text += &format!("mov.u32 #r, %{size};\ncvt.u64.u32 #a, #r;\n{}", store(word, "#a"));
        }
        for Placed { field, address, word, .. } in fields.iter().filter(|placed| placed.field.words() > 0) {
            text += &format!("ld.param.u{} #a, {address};\n", 8 * field.size());
            if matches!(field, Field::Integer(8) | Field::Table(_)) {
                text += &hide_address();
            }
            text += &store(*word, "#a");
            text.extend((1..field.words()).map(|entry| store(word + entry, "0")));
        }
        text
    }

    /// Has the first thread keep what `load` is about to read. No branch splits the block, since ptxas fuses within one.
    fn capture(&self, load: InstructionId, table: &Placed) -> String {
        let (form, address) = (self.kernel[load].form, &self.kernel.sources(load)[0]);
        let (base, bits) = (self.name(address), form.types[0].bits());
        let (space, to_space) =
            if form.has(Modifier::Global) { (".global", "cvta.to.global.u64 #b, #b;\n") } else { ("", "") };
        let entry = |lane: usize| {
            let offset = (address.bits as i64).wrapping_add(lane as i64 * i64::from(bits / 8));
            format!(
                "add.s64 #a, {base}, {offset};
                mov.u64 #c, 0;
                @#first ld{space}.u{bits} #c, [#a];
                setp.lt.u64 #p, #c, {address_start};
                add.u64 #c, #c, 1;
                selp.b64 #c, #c, 0, #p;
                ld.param.u64 #b, {pointer};
                {to_space}sub.u64 #a, #a, #b;
                shr.u64 #a, #a, {shift};
                min.u64 #a, #a, {TABLE_WORDS};
                mov.u64 #b, #words;
                mad.lo.u64 #a, #a, 8, #b;
                @#first st.local.u64 [#a+{first}], #c;\n",
                address_start = ADDRESSES.start,
                pointer = table.address,
                shift = (bits / 8).ilog2(),
                first = 8 * (table.word + 1),
            )
        };
        (0..self.kernel.destinations(load).len()).map(entry).collect()
    }

    /// Sends the first thread to `#report` where it would end.
    fn leave(&self, exit: InstructionId) -> String {
        let Some(guard) = self.kernel.guard(exit) else { return "@#first bra #report;".into() };
        let sign = if guard.is_negated { "!" } else { "" };
        format!("mov.pred #p, 0;\n@{sign}{} mov.pred #p, #first;\n@#p bra #report;", self.name(guard))
    }

    /// Counts the launch, and prints it or else goes on at the label `done`.
    fn report(&self, done: &str) -> String {
        let (number, end) = (self.number, 8 * self.header.words());
        let mix = format!(
            "xor.b64 #hash, #hash, #a;
            mul.lo.u64 #hash, #hash, {MULTIPLIER:#x};
            shr.u64 #a, #hash, 32;
            xor.b64 #hash, #hash, #a;"
        );
        let mut text = format!(
            "mov.u64 #hash, {seed:#x};
            mov.u64 #b, #words;
            add.u64 #c, #b, {end};
            #next:
            ld.local.u64 #a, [#b];
            {mix}
            add.u64 #b, #b, 8;
            setp.ne.u64 #p, #b, #c;
            @#p bra #next;
            shr.u64 #a, #hash, {shift};
            mov.u64 #b, #counts{number};
            mad.lo.u64 #a, #a, 4, #b;
            atom.global.add.u32 #r, [#a], 1;
            add.u32 #s, #r, 1;
            and.b32 #s, #s, #r;
            setp.ne.u32 #p, #s, 0;
            @#p bra {done};
            shr.u32 #r, #r, 1;
            add.u32 #r, #r, 1;
            cvt.u64.u32 #a, #r;
            st.local.u64 [#c], #a;
            {mix}
            st.local.u64 [#c+8], #hash;\n",
            seed = checksum(&self.header.to_string(), &[]),
            shift = 64 - SLOT_BITS,
        );
        for call in 0..self.formats().len() {
            text += &format!(
                "mov.u64 #a, #format{number}_{call};
                cvta.global.u64 #a, #a;
                mov.u64 #b, #words;
                cvta.local.u64 #b, #b;
                add.u64 #b, #b, {offset};
                {{
                .param .b64 #format;
                .param .b64 #arguments;
                .param .b32 #status;
                st.param.b64 [#format], #a;
                st.param.b64 [#arguments], #b;
                call (#status), vprintf, (#format, #arguments);
                }}\n",
                offset = 8 * call * ARGUMENTS_PER_CALL,
            );
        }
        text
    }

    fn name(&self, operand: &Operand) -> String {
        let register = &self.kernel.registers[operand.register().expect("the analysis follows registers").index()];
        let number = register.number.map(|number| number.to_string()).unwrap_or_default();
        let lane = register.lane.map_or("", |lane| [".x", ".y", ".z", ".w"][usize::from(lane) % 4]);
        format!("{}{number}{lane}", String::from_utf8_lossy(register.name.text(self.kernel.source)))
    }
}

/// If `#a` may be an address, replaces it by the word for its alignment.
fn hide_address() -> String {
    let (start, length, most) = (ADDRESSES.start, ADDRESSES.end - ADDRESSES.start, Buffer::ALLOCATION_ALIGNMENT);
    format!(
        "sub.u64 #b, #a, {start};
        setp.lt.u64 #p, #b, {length};
        or.b64 #b, #a, {most};
        neg.s64 #c, #b;
        and.b64 #b, #b, #c;
        @#p add.u64 #a, #b, {start};\n"
    )
}
