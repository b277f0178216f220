use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let program = env::current_exe().unwrap_or_else(|_| "ptx-opt".into());
    ExitCode::from(ptx_opt::cli::run(&program, &env::args_os().skip(1).collect::<Vec<_>>()))
}
