use std::env;
use std::process::ExitCode;

/// It asks for huge pages and keeps freed ones, which spares a large run most of its page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let program = env::current_exe().unwrap_or_else(|_| "ptx-opt".into());
    ExitCode::from(ptx_opt::cli::run(&program, &env::args_os().skip(1).collect::<Vec<_>>()))
}
