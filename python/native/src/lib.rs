//! Converts between Python's values and the command's. `ptx_opt/_native.pyi` has the types.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use ptx_opt::cli::embedding::{BuildOptimizer, Journal, OptimizerArgs, Settings, SettingsError, UsageError};
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use rayon::ThreadPoolBuilder;

pyo3::create_exception!(ptx_opt, Error, PyValueError, "PTX, an option or a rule file was refused.");

/// Every optimizer made so far, so that a repeated call does not load its rules again.
static LOADED: LazyLock<Mutex<HashMap<Settings, Arc<BuildOptimizer>>>> = LazyLock::new(Mutex::default);

/// The value of a keyword argument.
#[derive(FromPyObject)]
enum Value {
    #[pyo3(annotation = "bool")]
    Flag(bool),
    #[pyo3(annotation = "int")]
    Number(i128),
    #[pyo3(annotation = "float")]
    Real(f64),
    #[pyo3(annotation = "str | PathLike")]
    Text(PathBuf),
    #[pyo3(annotation = "Sequence[str | PathLike]")]
    List(Vec<PathBuf>),
}

/// The command-line words that keyword arguments stand for.
fn words(py: Python<'_>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Vec<String>> {
    let mut words = Vec::new();
    for (keyword, value) in options.into_iter().flatten() {
        let keyword: String = keyword.extract()?;
        let option = keyword.replace('_', "-");
        if keyword.contains('-') || !OptimizerArgs::has_option(&option) {
            return Err(PyTypeError::new_err(format!("unexpected keyword argument '{keyword}'")));
        }
        let texts = match value.extract()? {
            None | Some(Value::Flag(false)) => continue,
            Some(Value::Flag(true)) => {
                words.push(format!("--{option}"));
                continue;
            }
            Some(Value::Number(number)) => vec![number.to_string().into()],
            Some(Value::Real(number)) => vec![number.to_string().into()],
            Some(Value::Text(text)) => vec![text],
            Some(Value::List(texts)) => texts,
        };
        for text in texts {
            let Some(text) = text.to_str() else { return Err(settings_exception(py, SettingsError::NotUtf8(text))) };
            words.push(format!("--{option}={text}"));
        }
    }
    Ok(words)
}

/// A set of rules, loaded once. The options are those of the command line.
#[pyclass(frozen, module = "ptx_opt")]
struct Optimizer {
    loaded: Arc<BuildOptimizer>,
}

#[pymethods]
impl Optimizer {
    #[new]
    #[pyo3(signature = (**options))]
    fn new(py: Python<'_>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        Ok(Self { loaded: load(py, &parse(&words(py, options)?)?)? })
    }

    /// Identifies ptx-opt's build, the options and any ptxas that they need, as a key for a cache of the output.
    #[getter]
    fn fingerprint(&self) -> String {
        self.loaded.output_key()
    }

    /// Returns the optimized form of `ptx`, which is str or bytes, as the same type.
    fn optimize<'py>(&self, ptx: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = ptx.py();
        let optimize = |source: &[u8]| {
            let (result, warnings) = without_gil(py, self.loaded.is_parallel(source.len()), |journal| {
                self.loaded.optimize_alone(source, journal)
            })?;
            for warning in warnings {
                py.import("warnings")?.call_method1("warn", (format!("ptx-opt: {warning}"),))?;
            }
            result.map_err(|error| settings_exception(py, error))?.map_err(|error| exception(py, error))
        };
        if let Ok(text) = ptx.cast::<PyString>() {
            Ok(PyString::from_bytes(py, &optimize(text.to_str()?.as_bytes())?)?.into_any())
        } else if let Ok(bytes) = ptx.cast::<PyBytes>() {
            Ok(PyBytes::new(py, &optimize(bytes.as_bytes())?).into_any())
        } else {
            Err(PyTypeError::new_err(format!("ptx must be str or bytes, not {}", ptx.get_type().name()?)))
        }
    }
}

/// `ptx-opt jit`, without another process.
#[pyclass(frozen, module = "ptx_opt._native")]
struct JitStep {
    loaded: Arc<BuildOptimizer>,
}

#[pymethods]
impl JitStep {
    #[new]
    fn new(py: Python<'_>, key: &str, options: Vec<String>) -> PyResult<Self> {
        let loaded = load(py, &parse(&options)?)?;
        if !loaded.fits(key) {
            return Err(Error::new_err(
                "ptx-opt, the launch file or a rule file differs from the one that the cache key is for",
            ));
        }
        Ok(Self { loaded })
    }

    /// Returns the new text, which is empty if the module should stay as it is, and the warnings.
    fn optimize(
        &self,
        py: Python<'_>,
        name: &str,
        ptx: &[u8],
        ptxas: Vec<OsString>,
    ) -> PyResult<(Vec<u8>, Vec<String>)> {
        without_gil(py, self.loaded.is_parallel(ptx.len()), |journal| {
            self.loaded.optimize_for_jit(name, ptx, &ptxas, journal)
        })
    }
}

/// Checks the options, and returns the cache key and the options as the words of a step.
#[pyfunction]
#[pyo3(signature = (**options))]
fn step_words(py: Python<'_>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Vec<String>> {
    let args = parse(&words(py, options)?)?.with_absolute_paths().map_err(|error| settings_exception(py, error))?;
    load(py, &args)?.step_words(&args).map_err(|error| settings_exception(py, error))
}

fn parse(words: &[String]) -> PyResult<OptimizerArgs> {
    OptimizerArgs::parse(words).map_err(|UsageError(cause)| Error::new_err(cause))
}

fn load(py: Python<'_>, args: &OptimizerArgs) -> PyResult<Arc<BuildOptimizer>> {
    let settings = args.settings().map_err(|error| settings_exception(py, error))?;
    // The lock is held only along with the GIL, so never while another thread forks.
    let loaded = || LOADED.lock().expect("nothing panics under the lock");
    if let Some(optimizer) = loaded().get(&settings) {
        return Ok(optimizer.clone());
    }
    let optimizer = py.detach(|| BuildOptimizer::new(settings.clone())).map_err(|error| exception(py, error))?;
    Ok(loaded().entry(settings).or_insert(Arc::new(optimizer)).clone())
}

/// Returns the result of `work` and its warnings.
///
/// Python programs fork, and a child would wait forever on rayon's global pool. So parallel work gets its own.
fn without_gil<T: Send>(
    py: Python<'_>,
    is_parallel: bool,
    work: impl FnOnce(&Journal) -> T + Send,
) -> PyResult<(T, Vec<String>)> {
    let work = || Journal::collecting(work);
    if is_parallel {
        py.detach(|| ThreadPoolBuilder::new().build_scoped(|thread| thread.run(), |pool| pool.install(work)))
            .map_err(|error| PyRuntimeError::new_err(error.to_string()))
    } else {
        Ok(py.detach(work))
    }
}

/// `OSError` picks its subclass by the error number.
fn settings_exception(py: Python<'_>, error: SettingsError) -> PyErr {
    if let SettingsError::Launches(error) = error {
        return exception(py, error);
    }
    let (SettingsError::Unreadable(path, cause) | SettingsError::Unwritable(path, cause)) = &error else {
        return Error::new_err(error.to_string());
    };
    let Some(number) = cause.raw_os_error() else { return PyOSError::new_err(error.to_string()) };
    match py.import("os").and_then(|os| os.call_method1("strerror", (number,))) {
        Ok(text) => PyOSError::new_err((number, text.unbind(), path.clone().into_os_string())),
        Err(error) => error,
    }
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
    Optimizer::new(ptx.py(), options)?.optimize(ptx)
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
    use super::{Error, JitStep, Optimizer, optimize, run_command, step_words};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let error = module.py().get_type::<Error>();
        ["line", "column", "file"].into_iter().try_for_each(|name| error.setattr(name, module.py().None()))?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
