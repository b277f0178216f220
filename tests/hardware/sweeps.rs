//! Claims about all 2^32 values of an operand. The GPU checks them itself, and counts the exceptions.

use crate::case::{Case, Trial, Verdict};

/// `claim` sets `%p_holds` from `%r_x`. `%r_same` equals that, though ptxas cannot know, and `%r_other` is a hash of it.
pub fn sweep(name: impl Into<String>, claim: &str) -> Case {
    let body = format!(
        "mov.b32 %r_exceptions, 0;
        mov.b32 %r_example, 0;
        NEXT:
        xor.b32 %r_same, %r_x, %r_zero;
        mul.lo.u32 %r_other, %r_x, 0x9e3779b1;
        {claim}
        selp.b32 %r_example, %r_example, %r_x, %p_holds;
        selp.b32 %r_exception, 0, 1, %p_holds;
        add.u32 %r_exceptions, %r_exceptions, %r_exception;
        add.u32 %r_x, %r_x, 1;
        sub.u32 %r_left, %r_left, 1;
        setp.ne.u32 %p_more, %r_left, 0;
        @%p_more bra NEXT;\n"
    );
    let inputs = ["%r_x", "%r_left", "%r_zero"].map(String::from).into();
    Case::new(name, (inputs, vec!["%r_exceptions".into(), "%r_example".into()]), body, |scale| {
        let share = (1 << 32) / scale.rows as u64;
        let starts = (0..scale.rows as u64).map(|row| row * share).collect();
        let steps = if scale.is_exhaustive { share } else { 2 };
        Trial::new(vec![starts, vec![steps; scale.rows], vec![0; scale.rows]], |_, outputs| {
            let Some(row) = outputs[0].iter().position(|&exceptions| exceptions > 0) else { return Verdict::Agrees };
            let (count, example) = (outputs[0].iter().sum::<u64>(), outputs[1][row]);
            Verdict::Differs(format!("it fails for {count} values, such as {example:#010x}"))
        })
    })
}

/// `code` must give `%r_a` and `%r_b` the same bits.
pub fn equal(name: impl Into<String>, code: &str) -> Case {
    sweep(name, &format!("{code}\nsetp.eq.b32 %p_holds, %r_a, %r_b;"))
}

/// Sets `%p_subnormal`.
pub fn test_subnormal(value: &str) -> String {
    format!(
        "and.b32 %r_magnitude, {value}, 0x7fffffff;
        sub.u32 %r_magnitude, %r_magnitude, 1;
        setp.lt.u32 %p_subnormal, %r_magnitude, 0x7fffff;"
    )
}

/// Flushes a subnormal to the zero of its sign, with integer instructions.
pub fn flush(to: &str, from: &str) -> String {
    let test = test_subnormal(from);
    format!("{test}\nand.b32 %r_sign, {from}, 0x80000000;\nselp.b32 {to}, %r_sign, {from}, %p_subnormal;")
}
