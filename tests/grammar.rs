//! Holds the grammar against ptxas, and checks what the rest of the program relies on.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::process::Command;
use std::sync::LazyLock;

use ptx_opt::ir::Function;
use ptx_opt::isa::{Access, Effect, Form, Modifier, Opcode, Platform, Role, SpecialRegister, Takes};
use ptx_opt::isa::{Target, Type, Version, rows};
use ptx_opt::syntax::Module;
use rayon::prelude::*;

/// The oldest platform that is checked. ptxas compiles nothing separately for an older one.
const OLDEST: (&str, &str) = ("3.1", "sm_20");
/// The last published minor version of each major one, from 3 on.
const LAST_MINOR: [u16; 6] = [2, 3, 0, 5, 8, 8];

/// Every form of every exact row.
static FORMS: LazyLock<Vec<&'static Form>> = LazyLock::new(|| {
    let mut forms = Vec::new();
    for row in rows().filter(|row| row.is_exact()) {
        for mnemonic in (0..row.mnemonic_count()).map(|index| row.mnemonic(index)) {
            forms.extend(row.operand_counts().map(|count| form(&mnemonic, count)));
        }
    }
    forms
});

fn form(mnemonic: &str, operand_count: usize) -> &'static Form {
    Form::lookup(mnemonic.as_bytes(), operand_count)
}

fn target(name: &str) -> Target {
    name.parse().unwrap()
}

fn platform(version: &str, name: &str) -> Platform {
    Platform { version: version.parse().unwrap(), target: target(name) }
}

/// The lowest platforms that the grammar allows for a form: one for each alternative.
fn lowest_platforms(form: &Form) -> Vec<Platform> {
    let oldest = platform(OLDEST.0, OLDEST.1);
    let mut platforms = Vec::new();
    for needed in form.needs.alternatives() {
        let lowest = if needed.target.provides(oldest.target) { needed.target } else { oldest.target };
        // An `a` target may be older than the `f` target whose features it has.
        let older = target(&lowest.to_string().replace('f', "a"));
        for target in [lowest].into_iter().chain((older.min_version() < lowest.min_version()).then_some(older)) {
            let version = needed.version.max(oldest.version).max(target.min_version().unwrap());
            platforms.push(Platform { version, target });
        }
    }
    platforms
}

fn previous(version: Version) -> Version {
    match version.minor {
        0 => Version::new(version.major - 1, LAST_MINOR[usize::from(version.major) - 4]),
        minor => Version::new(version.major, minor - 1),
    }
}

fn width(role: &Role) -> u32 {
    role.ty.map_or(32, Type::bits)
}

fn lanes(form: &Form) -> usize {
    [(Modifier::V2, 2), (Modifier::V4, 4)]
        .into_iter()
        .find(|&(vector, _)| form.has(vector))
        .map_or(1, |(_, lanes)| lanes)
}

/// An operand that fits a role. The register `%bW_N` has W bits.
fn operand(form: &Form, index: usize, bits: u32) -> String {
    let role = &form.roles[index];
    let register = |offset: usize| format!("%b{bits}_{}", index + offset);
    match (role.takes, lanes(form)) {
        (Takes::Address, _) => "[%b64_7]".into(),
        (Takes::Constant, _) => "16".into(),
        (_, lanes @ 2..) => format!("{{{}}}", (0..lanes).map(register).collect::<Vec<_>>().join(", ")),
        _ if index == 0 && form.opcode == Opcode::Setp && form.types[0].lanes() == 2 => "%b1_0|%b1_1".into(),
        _ if index == 0 && form.opcode == Opcode::Lop3 && form.roles.len() == 6 => register(0) + "|%b1_0",
        _ => register(0),
    }
}

/// An instruction of a form, with one operand perhaps replaced.
fn instruction(form: &Form, replaced: Option<(usize, &str)>) -> String {
    let operands = form.roles.iter().enumerate().map(|(index, role)| match replaced {
        Some((place, text)) if place == index => text.to_owned(),
        _ => operand(form, index, width(role)),
    });
    format!("{} {};", form.mnemonic, operands.collect::<Vec<_>>().join(", "))
}

/// An instruction that takes its sources from memory and stores its result, so that ptxas must generate it.
fn live_instruction(form: &Form) -> String {
    let (mut loads, mut stores) = (String::new(), String::new());
    for (index, role) in form.roles.iter().enumerate() {
        let (bits, access) = (width(role), role.access);
        let register = format!("%b{bits}_{index}");
        match (access, bits) {
            (Access::Read, 1) => write!(loads, "setp.eq.u32 {register}, %b32_1, 7; "),
            (Access::Read, _) => write!(loads, "ld.volatile.global.b{bits} {register}, [%b64_7]; "),
            (_, 1) => write!(stores, " @{register} st.volatile.global.b32 [%b64_7], 1;"),
            _ => write!(stores, " st.volatile.global.b{bits} [%b64_7], {register};"),
        }
        .unwrap();
    }
    let line = loads + &instruction(form, None) + &stores;
    // Volatile 128-bit accesses are newer than the type.
    line.replace("volatile.global.b128", "global.b128")
}

/// The module that has `lines[i]` on line `i + 2`, in kernels that are small enough to compile quickly.
fn module(Platform { version, target }: Platform, lines: &[String]) -> String {
    let has_b128 = form("mov.b128", 2).is_available(Platform { version, target });
    let mut text = format!(".version {version} .target {target} .address_size 64\n");
    for (index, chunk) in lines.chunks(100).enumerate() {
        write!(text, ".entry k{index}(.param .u64 p) {{ .reg .pred %b1_<8>; ").unwrap();
        for bits in [8, 16, 32, 64].into_iter().chain(has_b128.then_some(128)) {
            write!(text, ".reg .b{bits} %b{bits}_<8>; ").unwrap();
        }
        writeln!(text, "ld.param.u64 %b64_7, [p]; {} }}", chunk.join("\n")).unwrap();
    }
    text
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Check,
    Generate,
}

/// Runs ptxas, and gives its error for each line that it rejects.
fn rejections(platform: Platform, lines: &[String], stage: Stage) -> HashMap<usize, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("forms.ptx"), module(platform, lines)).unwrap();
    // ptxas has no back end for old targets, and knows sm_101 by its new name only.
    let gpu = if platform.target.number() < 75 { target("sm_75") } else { platform.target };
    let arch =
        gpu.to_string().replace("101", "110").replace("sm", if stage == Stage::Check { "compute" } else { "sm" });
    let output = Command::new("ptxas")
        .args(["-arch", &arch, "-O1", "-c", "forms.ptx"])
        .current_dir(&folder)
        .output()
        .expect("these tests need ptxas on the PATH: run them through scripts/with-tools");
    let log = String::from_utf8_lossy(&output.stderr);
    let error = |line: &str| {
        let (number, message) = line.split_once(", line ")?.1.split_once("; error")?;
        Some((number.parse::<usize>().ok()?.checked_sub(2)?, message.to_owned()))
    };
    let errors: HashMap<_, _> = log.lines().filter_map(error).collect();
    let read_all = output.status.success() || !errors.is_empty() && log.contains("aborted due to errors");
    assert!(read_all, "ptxas gave up on PTX {} for {}:\n{log}", platform.version, platform.target);
    errors
}

/// An instruction, and whether the grammar says that it is legal on a platform.
struct Claim {
    platform: Platform,
    line: String,
    is_legal: bool,
}

fn assert_ptxas_agrees(claims: impl Iterator<Item = Claim>, stage: Stage) {
    let mut batches: HashMap<Platform, (Vec<String>, Vec<bool>)> = HashMap::new();
    for claim in claims {
        batches.entry(claim.platform).or_default().extend([(claim.line, claim.is_legal)]);
    }
    assert!(!batches.is_empty());
    let disagreements = batches.par_iter().flat_map_iter(|(&platform, (lines, legal))| {
        let errors = rejections(platform, lines, stage);
        (0..lines.len()).filter_map(move |index| {
            let verdict = errors.get(&index).map_or(" is accepted", String::as_str);
            (errors.contains_key(&index) == legal[index])
                .then(|| format!("{} ({} {}){verdict}", lines[index], platform.version, platform.target))
        })
    });
    let mut disagreements: Vec<String> = disagreements.collect();
    disagreements.sort();
    assert!(disagreements.is_empty(), "ptxas disagrees with the grammar:\n{}", disagreements.join("\n"));
}

fn availability(form: &Form, platform: Platform) -> Claim {
    Claim { platform, line: instruction(form, None), is_legal: form.is_available(platform) }
}

#[test]
fn ptxas_compiles_each_form_on_its_lowest_platforms() {
    let claims = FORMS.iter().flat_map(|form| {
        lowest_platforms(form).into_iter().map(|platform| Claim {
            platform,
            line: live_instruction(form),
            is_legal: true,
        })
    });
    assert_ptxas_agrees(claims, Stage::Generate);
}

#[test]
fn ptxas_rejects_each_form_one_version_earlier() {
    let oldest: Version = OLDEST.0.parse().unwrap();
    let claims = FORMS.iter().flat_map(|form| {
        let can_be_earlier = move |lowest: &Platform| lowest.version > oldest.max(lowest.target.min_version().unwrap());
        let platforms = lowest_platforms(form).into_iter().filter(can_be_earlier);
        platforms.map(|lowest| availability(form, Platform { version: previous(lowest.version), ..lowest }))
    });
    assert_ptxas_agrees(claims, Stage::Check);
}

#[test]
fn ptxas_agrees_on_the_targets_of_each_form() {
    let targets = || Target::all().filter(|known| known.provides(target(OLDEST.1)));
    // Forms that need no more than the oldest target are compiled for it above.
    let forms =
        FORMS.iter().filter(|form| !form.is_available(Platform { version: Version::NEWEST, target: target(OLDEST.1) }));
    let claims = forms
        .flat_map(|form| targets().map(|target| availability(form, Platform { version: Version::NEWEST, target })));
    assert_ptxas_agrees(claims, Stage::Check);
}

#[test]
fn ptxas_agrees_on_constants_and_wider_registers() {
    let mut claims = Vec::new();
    for form in FORMS.iter() {
        let platform = Platform { version: Version::NEWEST, target: lowest_platforms(form)[0].target };
        let is_vector = lanes(form) > 1;
        for (index, role) in form.roles.iter().enumerate() {
            let Some(ty) = role.ty else { continue };
            let mut claim = |text: &str, is_legal| {
                claims.push(Claim { platform, line: instruction(form, Some((index, text))), is_legal });
            };
            if role.access == Access::Read && role.takes != Takes::Constant && !is_vector {
                claim(if ty.is_float() { "1.5" } else { "1" }, role.takes == Takes::RegisterOrConstant);
            }
            if role.takes != Takes::Constant && matches!(ty.bits(), 8..=32) && !is_vector {
                claim(&operand(form, index, 2 * ty.bits()), role.may_be_wider);
            }
        }
    }
    assert_ptxas_agrees(claims.into_iter(), Stage::Check);
}

#[test]
fn the_checker_accepts_the_register_types_that_ptxas_does() {
    // Left out: ptxas lets an `.f16x2` register pass for an integer in a few instructions, against the manual.
    use Type::{F16, F32, F64, S16, S32, S64, U16, U32, U64};
    let mut signatures = HashSet::new();
    let mut claims = Vec::new();
    for form in FORMS.iter().filter(|form| signatures.insert((form.opcode, &form.types, form.roles.len()))) {
        let platform = Platform { version: Version::NEWEST, target: lowest_platforms(form)[0].target };
        let is_register = |role: &Role| matches!(role.takes, Takes::Register | Takes::RegisterOrConstant);
        for (index, _) in form.roles.iter().enumerate().filter(|(_, role)| is_register(role) && lanes(form) == 1) {
            for ty in [U16, S16, F16, U32, S32, F32, U64, S64, F64] {
                let line = format!("{{ .reg .{} %x; {} }}", ty.name(), instruction(form, Some((index, "%x"))));
                let text = module(platform, std::slice::from_ref(&line));
                let module = Module::parse(text.as_bytes()).unwrap();
                // The checker may be the more lenient one: ptxas will still refuse such input.
                if Function::parse(&module, &module.functions[0]).is_err() {
                    claims.push(Claim { platform, line, is_legal: false });
                }
            }
        }
    }
    assert_ptxas_agrees(claims.into_iter(), Stage::Check);
}

#[test]
fn ptxas_knows_each_target_in_its_first_version() {
    for target in Target::all().filter(|known| known.provides(target(OLDEST.1))) {
        let version = target.min_version().max(OLDEST.0.parse().ok()).unwrap();
        assert!(rejections(Platform { version, target }, &["ret;".into()], Stage::Check).is_empty());
    }
}

#[test]
fn every_row_yields_its_own_mnemonics() {
    for row in rows() {
        // A prime stride reaches every choice of every slot without listing a loose row's millions.
        for index in (0..200).map(|step| step * 1_000_003 % row.mnemonic_count()) {
            let mnemonic = row.mnemonic(index);
            for count in row.operand_counts() {
                assert_eq!(form(&mnemonic, count).roles.len(), count, "{mnemonic} in `{}`", row.text());
                assert_ne!(form(&mnemonic, count).effect, Effect::Unknown, "{mnemonic} in `{}`", row.text());
            }
        }
    }
}

#[test]
fn spellings_of_one_form_share_it_across_threads() {
    let usual = form("ld.global.nc.v2.u32", 2);
    let elsewhere = std::thread::spawn(|| form("ld.u32.v2.nc.global", 2)).join().unwrap();
    assert!(std::ptr::eq(usual, elsewhere));
    assert_eq!(&*usual.mnemonic, "ld.global.nc.v2.u32");
    assert_ne!(form("min.f32", 3).id, form("min.f32", 4).id);
}

#[test]
fn types_and_formats_keep_their_order() {
    assert_eq!(*form("cvt.u32.u16", 2).types, [Type::U32, Type::U16]);
    assert_eq!(*form("cvt.u16.u32", 2).types, [Type::U16, Type::U32]);
    assert_eq!(form("cvt.rn.satfinite.e2m1x2.bf16x2", 2).roles[0].ty, Some(Type::B8));
    assert_eq!(form("cvt.rn.satfinite.bf16x2.e2m1x2", 2).roles[0].ty, Some(Type::Bf16x2));
    assert_eq!(form("add.s8x4", 3).opcode, Opcode::Other);
}

#[test]
fn whatever_the_grammar_lacks_is_unknown() {
    let long = "add.".repeat(1000);
    let lacking =
        ["frob.b32", "add.frob.s32", "add.ftz.s32", "add.rn.rn.f32", "add.rz.f16x2.f32x2", "add", "add..s32", ""];
    for mnemonic in lacking.into_iter().chain([long.as_str()]) {
        assert_eq!(
            (form(mnemonic, 3).effect, form(mnemonic, 3).opcode),
            (Effect::Unknown, Opcode::Other),
            "{mnemonic}"
        );
        assert_eq!(Form::operand_counts(mnemonic.as_bytes()), None);
    }
    assert_eq!(Form::lookup(b"add.\xff", 3).effect, Effect::Unknown);
    assert_eq!(form("add.s32", 2).effect, Effect::Unknown);
    assert_eq!(form("add.s32", 1000).effect, Effect::Unknown);
    assert_eq!(Form::operand_counts(b"add.s32"), Some(3..=3));
    assert_eq!(Form::operand_counts(b"max.f32"), Some(3..=4));
}

#[test]
fn roles_and_effects_are_those_of_the_manual() {
    let cases = [
        ("ld.global.nc.L1::no_allocate.L2::256B.v4.f32", "wr", Effect::Load),
        ("ld.volatile.shared.u32", "wr", Effect::Store),
        ("ld.acquire.gpu.u32", "wr", Effect::Store),
        ("ld.global.cv.u32", "wr", Effect::Store),
        ("st.param.b32", "rr", Effect::Store),
        ("atom.global.cas.b32", "wrrr", Effect::Store),
        ("red.global.add.f32", "rr", Effect::Store),
        ("bar.sync", "rr", Effect::Store),
        ("bar.red.popc.u32", "wrr", Effect::Store),
        ("stackrestore.u64", "r", Effect::Store),
        ("mbarrier.init.shared.b64", "rr", Effect::Store),
        ("mbarrier.arrive.expect_tx.shared.b64", "wrr", Effect::Store),
        ("mbarrier.try_wait.phase_type::primary.b64", "wxrr", Effect::Store),
        ("shfl.sync.bfly.b32", "wrrrr", Effect::Warp),
        ("elect.sync", "wr", Effect::Warp),
        ("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", "wrrr", Effect::Warp),
        ("wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16", "xrrrrrrr", Effect::Async),
        ("tcgen05.ld.red.sync.aligned.32x32b.x2.min.f32", "wwr", Effect::Async),
        ("tcgen05.st.sync.aligned.32x32b.x2.b32", "rr", Effect::Async),
        ("tcgen05.dealloc.cta_group::1.sync.aligned.b32", "rr", Effect::Store),
        ("spcompress.b8.b2.sp::2:4.x4", "wwrr", Effect::Pure),
        ("brx.idx", "rr", Effect::Branch),
        ("trap", "", Effect::Exit),
    ];
    for (mnemonic, accesses, effect) in cases {
        let form = form(mnemonic, accesses.len());
        let letter = |role: &Role| match role.access {
            Access::Read => 'r',
            Access::Write => 'w',
            Access::ReadWrite => 'x',
        };
        assert_eq!((form.roles.iter().map(letter).collect::<String>().as_str(), form.effect), (accesses, effect));
    }
    let carry = |mnemonic| (form(mnemonic, 3).reads_carry, form(mnemonic, 3).writes_carry);
    let carries = ["add.u32", "add.cc.u32", "addc.u32", "subc.cc.u32"].map(carry);
    assert_eq!(carries, [(false, false), (false, true), (true, false), (true, true)]);
}

#[test]
fn a_target_is_raised_only_if_the_module_keeps_its_meaning() {
    let raise = |from, to| target(from).check_raise_to(target(to));
    for (from, to) in [("sm_80", "sm_107f"), ("sm_100f", "sm_107a"), ("sm_90a", "compute_90a"), ("sm_52", "sm_61")] {
        assert_eq!(raise(from, to), Ok(()));
    }
    let refused = [
        ("sm_90a", "sm_100", "features of sm_90a"),
        ("sm_100a", "sm_100f", "features of sm_100a"),
        ("sm_100f", "sm_120f", "features of sm_100f"),
        ("sm_90", "sm_80", "lower"),
        ("sm_90", "sm_900", "not a known target"),
        ("sm_61", "sm_70", "scheduled differently"),
    ];
    for (from, to, cause) in refused {
        assert!(raise(from, to).unwrap_err().contains(cause), "{from} to {to}");
    }
}

#[test]
fn future_targets_parse_and_malformed_ones_do_not() {
    assert_eq!(target("compute_130f").to_string(), "sm_130f");
    assert_eq!(target("sm_130f").min_version(), None);
    assert!(form("add.f32x2", 3).is_available(platform("10.0", "sm_130f")));
    assert!(!form("add.rz.bf16x2.f32x2.f32x2", 3).is_available(platform("10.0", "sm_130f")));
    for text in ["", "sm_", "sm_a", "sm_90b", "sm_+90", "sm_9é", "90", "sm_99999999999"] {
        assert!(text.parse::<Target>().is_err(), "{text}");
    }
    assert!("9".parse::<Version>().is_err());
}

#[test]
fn special_registers_have_types_and_bounds() {
    let register = |name: &str| SpecialRegister::lookup(name.as_bytes()).unwrap();
    assert_eq!((register("%tid.x").ty(), register("%tid.x").range()), (Type::U32, (0, 1023)));
    assert_eq!(register("%ntid.b").name(), "%ntid.z");
    assert_eq!(register("%clock64").range(), (0, u64::MAX));
    assert!(["%tid", "%laneid", "%envreg31"].iter().all(|name| register(name).is_constant()));
    assert!(!["%clock", "%smid", "%warpid", "%globaltimer"].iter().any(|name| register(name).is_constant()));
    assert_eq!(SpecialRegister::lookup(b"%envreg32"), None);
}
