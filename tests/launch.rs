//! Launch files: reading, writing, matching, binding and seeded contents.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use ptx_opt::launch::{Argument, Buffer, LaunchFile, Part, Pointer, ScalarType, Signature};
use ptx_opt::syntax::Module;

const MODULE: &str = "
    .version 8.0 .target sm_80
    .entry scale(.param .u64 x, .param .s32 n, .param .f32 factor) .maxntid 256 { ret; }
    .entry scale_rows(.param .align 8 .b8 view[16], .param .b16 half) .reqntid 32, 2 { ret; }
    .func scale_one() { ret; }";

const EVERY_KEY: &str = r#"
format = 1
[[launch]]
name = "a \"quoted\"\nname"
file = "lib/a.ptx"
kernel = 'scale\w+'
grid = ["~7", 3]
block = [32, 2]
shared = "~0"
args = [-1, 1e-5, nan, "~12", "~0.5", "bf16=0.1", "i64=-8 f32=1,~2", "ptr", "ptr@16", "f32[]", "u64[]=2,~3,0xff",
        "f16(0, 1e+2) + 32*u8[64 * 3]@2", "i8(-128,128)[5]", "u32=1 f64[0]"]
sample = [0, 20]
count = 12
"#;

fn kernels() -> Vec<Signature> {
    Signature::all(&Module::parse(MODULE.as_bytes()).unwrap())
}

fn parse(text: &str) -> LaunchFile {
    LaunchFile::parse("l.toml", text.as_bytes()).unwrap()
}

fn table(kernel: &str, block: &str, args: &str) -> String {
    format!("[[launch]]\nkernel = '{kernel}'\ngrid = [5, 3]\nblock = [{block}]\nargs = [{args}]\n")
}

fn buffer(notation: &str) -> Buffer {
    let Ok(Argument::Parts(parts)) = notation.parse() else { panic!("{notation}") };
    let [Part::Pointer(buffer)] = &parts[..] else { panic!("{notation}") };
    buffer.clone()
}

fn values(notation: &str) -> Vec<f64> {
    let buffer = buffer(notation);
    let mut bytes = vec![0; buffer.size().unwrap() as usize];
    buffer.fill(1, 0, &mut bytes);
    let ty = buffer.element_at(0).0;
    let bits = bytes.chunks(ty.size()).map(|one| one.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
    bits.map(|bits| ty.show(bits).parse().unwrap()).collect()
}

#[test]
fn a_file_reads_back_as_it_is_written() {
    let file = parse(EVERY_KEY);
    let launch = &file.launches[0];
    assert_eq!((launch.grid, launch.varying.grid, launch.count), ([7, 3, 1], [true, false, false], 12));
    assert_eq!(launch.sampled_blocks(), [[0, 0, 0], [6, 2, 0]]);
    assert_eq!(parse(&file.to_string()), file);
    assert!(file.to_string().contains(r#""bf16=0.1", "i64=-8 f32=1.0,~2.0", "ptr", "ptr@16", "f32[]""#), "{file}");
}

#[test]
fn layout_changes_neither_a_file_nor_its_hash() {
    let saved = format!("\u{feff}# a comment\n{EVERY_KEY}").replace('\n', "\r\n");
    let (state, other) = (RandomState::new(), LaunchFile::parse("other.toml", saved.as_bytes()).unwrap());
    assert_eq!(other, parse(EVERY_KEY));
    assert_eq!(state.hash_one(&other), state.hash_one(parse(EVERY_KEY)));
    assert_ne!(other, parse(&EVERY_KEY.replace("~12", "~13")));
}

#[test]
fn a_malformed_file_is_refused_with_its_place_and_cause() {
    let plain = table("k", "1", "");
    let cases = [
        (String::new(), "1:1: the file holds no [[launch]]"),
        ("format = 2\nnew = 1".into(), "1:10: the file has format 2"),
        (format!("{plain}threads = 1"), "6:1: unknown field `threads`"),
        (format!("{plain}sample = [15]"), "6:10: sample: 15 is not the index of one of the grid's 15 blocks"),
        (format!("{plain}count = 0"), "6:9: count: it must be at least 1"),
        (plain.replace("grid = [5, 3]\n", ""), "1:1: missing field `grid`"),
        (table("k(", "1", ""), "2:10: kernel: `k(` is neither a name nor a regular expression"),
        (table("k", "0", ""), "4:9: block: 0 is not a size from 1 to 1024"),
        (table("k", "64, 32", ""), "4:9: block: 2048 threads are over"),
        (table("k", "1", "1, 'f33[4]'"), "5:12: argument 1: `f33` is not one of the types"),
        (table("k", "1", "'u8=256'"), "5:9: argument 0: `256` is no value of u8"),
        (table("k", "1", "'u8(3,3)[1]'"), "5:9: argument 0: the range `3,3` is empty"),
        (table("k", "1", "'ptr@12'"), "5:9: argument 0: the alignment 12 is not a power of two"),
        (table("k", "1", "'f64[99999999999*99999999999]'"), "5:9: argument 0: the buffer is over the limit"),
    ];
    for (text, expected) in cases {
        let error = LaunchFile::parse("l.toml", text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with(&format!("l.toml:{expected}")), "{error}");
    }
    let error = LaunchFile::parse("l.toml", b"\xff\xfe[\0").unwrap_err();
    assert!(error.message.contains("not UTF-8"), "{error}");
}

#[test]
fn launches_match_by_the_end_of_the_path_and_by_name_before_pattern() {
    let kernels = kernels();
    let matched = |file: &str, kernel: &str, path: Option<&str>| {
        let file = parse(&format!("{}{file}", table(kernel, "1", "")));
        let found = file.matches(path.map(Path::new), &kernels).pop();
        found.map(|found| found.kernel.map_or_else(|error| error.to_string(), |kernel| kernel.name.clone()))
    };
    let in_file = "file = 'lib/a.ptx'";
    assert_eq!(matched("", "scale", None).unwrap(), "scale");
    assert_eq!(matched(in_file, "r.ws$", Some("/x/lib/a.ptx")).unwrap(), "scale_rows");
    assert_eq!(matched(in_file, "scale", Some("lib/a.cubin")).unwrap(), "scale");
    assert_eq!(matched(in_file, "scale", None).unwrap(), "scale");
    assert_eq!(matched(in_file, "rows", None), None);
    assert_eq!(matched(in_file, "scale", Some("mylib/a.ptx")), None);
    assert_eq!(matched("", "scale_one", None), None);
    assert!(matched("", "sca", None).unwrap().starts_with("l.toml:2:10: launch `sca`: `sca` matches 2 kernels"));
}

#[test]
fn arguments_are_laid_out_as_parameters() {
    let file = parse(&(table("", "256", "0, '~-2', 3") + &table("", "32, 2", "'u32=7,~1 f32[9]@16', 'f16=1'")));
    let scale = file.launches[0].bind(&kernels()[0]).unwrap();
    let bytes: Vec<_> = scale.parameters.iter().map(|one| &one.bytes[..]).collect();
    assert_eq!(bytes, [&[0; 8][..], &(-2_i32).to_le_bytes(), &3_f32.to_le_bytes()]);
    assert_eq!(scale.parameters[1].varies, [true; 4]);

    let rows = file.launches[1].bind(&kernels()[1]).unwrap();
    let view = &rows.parameters[0];
    assert_eq!(view.pointers, [Pointer { offset: 8, buffer: 0 }]);
    assert_eq!(view.with_addresses(|_| 0x0201), [7, 0, 0, 0, 1, 0, 0, 0, 1, 2, 0, 0, 0, 0, 0, 0]);
    assert_eq!(view.varies.iter().position(|&varies| varies), Some(4));
    assert_eq!((rows.buffers[0].size(), rows.buffers[0].alignment), (Some(36), 16));
    assert_eq!(rows.parameters[1].bytes, [0, 0x3c]);
}

#[test]
fn a_launch_that_does_not_fit_is_refused_with_its_place_and_cause() {
    let cases = [
        (0, "1", "0, 0", "5:8", "`scale` takes 3 arguments, and the launch gives 2"),
        (0, "257", "0, 0, 0", "4:9", "the block has 257 threads, and `scale` allows 256"),
        (1, "64", "0, 0", "4:9", "the block is [64, 1, 1], and `scale_rows` requires [32, 2, 1]"),
        (0, "1", "0,\n'f32[4]', 0", "6:1", "argument 1, `f32[4]`, has 8 bytes, and the parameter has 4"),
        (0, "1", "0, 4294967296, 0", "5:12", "argument 1, `4294967296`, does not fit a parameter of 32 bits"),
        (0, "1", "0, 1.5, 0", "5:12", "argument 1, `1.5`, is a float"),
        (1, "32, 2", "0, 1.5", "5:12", "argument 1, `1.5`, needs a type"),
    ];
    for (kernel, block, args, place, cause) in cases {
        let error = parse(&table("k", block, args)).launches[0].bind(&kernels()[kernel]).unwrap_err().to_string();
        assert!(error.starts_with(&format!("l.toml:{place}: launch `k`: {cause}")), "{error}");
    }
}

#[test]
fn any_piece_of_a_buffer_agrees_with_the_whole() {
    for notation in ["ptr", "f64[]", "bf16(-1,1)[99]", "u8(3,9)+2*f32+3*i16[20]", "i32[]=1,-2,3"] {
        let (buffer, mut whole) = (buffer(notation), [0; 100]);
        buffer.fill(5, 0, &mut whole);
        for (offset, length) in (0..60).flat_map(|offset| (0..40).map(move |length| (offset, length))) {
            let mut piece = vec![0; length];
            buffer.fill(5, offset as u64, &mut piece);
            assert_eq!(piece, whole[offset..offset + length], "{notation} at {offset}");
        }
    }
    assert_eq!(buffer("u8+2*f32[4]").element_at(16), (ScalarType::F32, 14));
}

#[test]
fn contents_follow_their_distribution() {
    let normal = values("f32[4000]");
    let moment = |power| normal.iter().map(|value| value.powi(power)).sum::<f64>() / 4000.0;
    assert!(moment(1).abs() < 0.06 && (moment(2) - 1.0).abs() < 0.08, "{} {}", moment(1), moment(2));
    let range = |notation| values(notation).iter().fold((f64::MAX, f64::MIN), |(a, b), &v| (a.min(v), b.max(v)));
    assert_eq!(range("i16(-3,4)[500]"), (-3.0, 3.0));
    assert!(matches!(range("f16(2,3)[500]"), (2.0..2.1, 2.9..=3.0)));
    assert_eq!(values("i64[]=-1,7"), [-1.0, 7.0]);
}

#[test]
fn buffers_of_one_launch_differ() {
    let file = parse(&table("k", "32, 2", "'u8[8] u8[8]', 0"));
    let binding = file.launches[0].bind(&kernels()[1]).unwrap();
    let contents = |buffer, seed| {
        let mut bytes = [0; 8];
        binding.fill(buffer, seed, 0, &mut bytes);
        bytes
    };
    assert!(contents(0, 1) != contents(1, 1) && contents(0, 1) != contents(0, 2));
}

#[test]
fn a_sample_has_one_block_from_each_part_of_the_grid() {
    let sampled = |count| parse(&format!("{}sample = {count}", table("k", "1", ""))).launches[0].sampled_blocks();
    assert_eq!(sampled(3).iter().map(|block| block[1]).collect::<Vec<_>>(), [0, 1, 2]);
    assert_eq!(sampled(100), (0..15).map(|index| [index % 5, index / 5, 0]).collect::<Vec<_>>());
}

#[test]
fn each_launch_of_the_corpus_fits_its_kernel() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let file = parse(&fs::read_to_string(corpus.join("launches.toml")).unwrap());
    for (index, launch) in file.launches.iter().enumerate() {
        let path = corpus.join("ptx").join(launch.file.as_ref().unwrap());
        let kernels = Signature::all(&Module::parse(&fs::read(&path).unwrap()).unwrap());
        let found = file.matches(Some(&path), &kernels).into_iter().find(|found| found.index == index);
        launch.bind(found.unwrap_or_else(|| panic!("{}", launch.label())).kernel.unwrap()).unwrap();
    }
}

#[test]
fn any_mutated_argument_is_refused_or_reads_back_equal() {
    let seeds = ["f16(0,1e+2)+32*u8[64*3]@2", "i64=-8 f32=1,~2 ptr@16", "bf16[]=0.1,-inf", "i64(-5,0xff)[]", "~0.5"];
    let pieces = "0 1 9 - + * , . ~ = @ [ ] ( ) e 0x nan inf u8 u64 f64 ptr é 18446744073709551615 1e308 \t";
    let (pieces, mut rng, mut accepted): (Vec<_>, _, _) = (pieces.split(' ').collect(), fastrand::Rng::with_seed(1), 0);
    for _ in 0..100_000 {
        let mut text: Vec<_> = rng.choice(seeds).unwrap().chars().map(String::from).collect();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..text.len());
            text.splice(at..at + rng.usize(..2), [pieces[rng.usize(..pieces.len())].to_owned()]);
        }
        let Ok(argument) = text.concat().parse::<Argument>() else { continue };
        assert_eq!(argument.to_string().parse().as_ref(), Ok(&argument), "{}", text.concat());
        if let Argument::Parts(parts) = argument {
            for part in parts {
                let Part::Pointer(buffer) = part else { continue };
                buffer.fill(1, u64::MAX - rng.u64(..50), &mut [0; 40]);
            }
        }
        accepted += 1;
    }
    assert!(accepted > 2000, "{accepted}");
}
