//! Converts between Python's values and the library's. `ptx_opt/_native.pyi` has the types.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use ptx_opt::{Options, RuleFile};
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use rayon::ThreadPoolBuilder;

pyo3::create_exception!(ptx_opt, Error, PyValueError, "PTX, an option or a rule file was refused.");

/// Every optimizer made so far, so that a repeated call does not load its rules again.
static LOADED: LazyLock<Mutex<HashMap<Options, Arc<ptx_opt::Optimizer>>>> = LazyLock::new(Mutex::default);

/// Rules or groups, in a list or separated by commas.
#[derive(FromPyObject)]
enum Names {
    #[pyo3(annotation = "str")]
    Joined(String),
    #[pyo3(annotation = "Sequence[str]")]
    Listed(Vec<String>),
}

fn listed(names: Option<Names>) -> Vec<String> {
    match names {
        Some(Names::Joined(names)) => names.split(',').map(String::from).collect(),
        Some(Names::Listed(names)) => names,
        None => Vec::new(),
    }
}

/// A set of rules, loaded once. The options are those of the command line.
#[pyclass(frozen, module = "ptx_opt")]
struct Optimizer {
    loaded: Arc<ptx_opt::Optimizer>,
    /// The version and the options, as a key for a cache of the output.
    #[pyo3(get)]
    fingerprint: String,
}

#[pymethods]
impl Optimizer {
    #[new]
    #[pyo3(signature = (*, select=None, ignore=None, target=None, allow_approx=false, rules=Vec::new()))]
    fn new(
        py: Python<'_>,
        select: Option<Names>,
        ignore: Option<Names>,
        target: Option<&str>,
        allow_approx: bool,
        rules: Vec<PathBuf>,
    ) -> PyResult<Self> {
        let options = Options {
            select: listed(select),
            ignore: listed(ignore),
            target: target.map(str::parse).transpose().map_err(Error::new_err::<String>)?,
            allow_approx,
            rule_files: rules.iter().map(|path| read_rule_file(py, path)).collect::<PyResult<_>>()?,
            ..Options::default()
        };
        Ok(Self { fingerprint: options.fingerprint(), loaded: load(py, options)? })
    }

    /// Returns the optimized form of `ptx`, which is str or bytes, as the same type.
    fn optimize<'py>(&self, ptx: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = ptx.py();
        if let Ok(text) = ptx.cast::<PyString>() {
            Ok(PyString::from_bytes(py, &self.run(py, text.to_str()?.as_bytes())?)?.into_any())
        } else if let Ok(bytes) = ptx.cast::<PyBytes>() {
            Ok(PyBytes::new(py, &self.run(py, bytes.as_bytes())?).into_any())
        } else {
            Err(PyTypeError::new_err(format!("ptx must be str or bytes, not {}", ptx.get_type().name()?)))
        }
    }
}

impl Optimizer {
    fn run(&self, py: Python<'_>, source: &[u8]) -> PyResult<Vec<u8>> {
        let optimize = || self.loaded.optimize(source).map(|optimized| optimized.to_vec());
        if source.len() < ptx_opt::PARALLEL_BYTES {
            return py.detach(optimize).map_err(|error| exception(py, error));
        }
        with_own_threads(py, optimize)
    }
}

fn load(py: Python<'_>, options: Options) -> PyResult<Arc<ptx_opt::Optimizer>> {
    // The lock is held only along with the GIL, so never while another thread forks.
    let loaded = || LOADED.lock().expect("nothing panics under the lock");
    if let Some(optimizer) = loaded().get(&options) {
        return Ok(optimizer.clone());
    }
    let optimizer = py.detach(|| ptx_opt::Optimizer::new(&options)).map_err(|error| exception(py, error))?;
    Ok(loaded().entry(options).or_insert(Arc::new(optimizer)).clone())
}

/// Python programs fork, and a child would wait forever on the threads of rayon's global pool.
fn with_own_threads<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T, ptx_opt::Error> + Send) -> PyResult<T> {
    let result = py.detach(|| ThreadPoolBuilder::new().build_scoped(|thread| thread.run(), |pool| pool.install(work)));
    result.map_err(|error| PyRuntimeError::new_err(error.to_string()))?.map_err(|error| exception(py, error))
}

/// Reads through Python, whose errors name the file.
fn read_rule_file(py: Python<'_>, path: &PathBuf) -> PyResult<RuleFile> {
    let text = path.into_pyobject(py)?.call_method0("read_bytes")?.extract()?;
    Ok(RuleFile { name: path.display().to_string(), text })
}

fn exception(py: Python<'_>, error: ptx_opt::Error) -> PyErr {
    let exception = Error::new_err(error.to_string());
    let describe = |value: &Bound<'_, PyAny>| {
        value.setattr("line", error.position.map(|position| position.line))?;
        value.setattr("column", error.position.map(|position| position.column))?;
        value.setattr("file", &error.file)
    };
    describe(exception.value(py)).err().unwrap_or(exception)
}

/// Returns the optimized form of `ptx`, which is str or bytes, as the same type. The options are `Optimizer`'s.
#[pyfunction]
#[pyo3(signature = (ptx, **options))]
fn optimize<'py>(ptx: &Bound<'py, PyAny>, options: Option<&Bound<'py, PyDict>>) -> PyResult<Bound<'py, PyAny>> {
    ptx.py().get_type::<Optimizer>().call((), options)?.cast::<Optimizer>()?.get().optimize(ptx)
}

/// Runs the command line, and returns its exit status.
#[pyfunction]
fn run_command(py: Python<'_>, program: PathBuf, args: Vec<OsString>) -> u8 {
    py.detach(|| ptx_opt::cli::run(&program, &args))
}

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{Error, Optimizer, optimize, run_command};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let error = module.py().get_type::<Error>();
        ["line", "column", "file"].into_iter().try_for_each(|name| error.setattr(name, module.py().None()))?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
