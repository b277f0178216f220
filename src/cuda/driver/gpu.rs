//! Opens the driver and a GPU.

use std::error::Error as _;
use std::ffi::{CStr, OsStr, c_int};
use std::marker::PhantomData;
use std::ptr;

use serde::{Deserialize, Serialize};

use super::api::{self, Api, Code, Handle};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

#[derive(Debug, thiserror::Error)]
pub enum DriverError {
    #[error("no CUDA driver: {0}")]
    NoDriver(String),
    #[error("no usable GPU: {0}")]
    NoGpu(Box<DriverError>),
    #[error("{function} gave {name}")]
    Call { function: &'static str, code: i32, name: String },
    #[error("the PTX is newer than the driver; assemble it with ptxas, and pass the cubin")]
    NewerPtx,
    #[error("{cause}: {log}")]
    Compiler { cause: Box<DriverError>, log: String },
}

/// Calls a driver function, and turns its status into a `Result`.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::gpu::check($api, stringify!($function), ($api.$function)($($argument),*))
    };
}
pub(super) use call;

pub(super) fn check(api: &Api, function: &'static str, code: Code) -> Result<(), DriverError> {
    if code == api::SUCCESS {
        return Ok(());
    }
    let mut name = ptr::null();
    // SAFETY: the driver gives a static string, or null for a code that it does not know.
    let name = unsafe {
        (api.cuGetErrorName)(code, &mut name);
        if name.is_null() { format!("error {code}") } else { CStr::from_ptr(name).to_string_lossy().into_owned() }
    };
    Err(DriverError::Call { function: function.trim_end_matches("_v2"), code, name })
}

/// What a result was measured on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GpuInfo {
    pub name: String,
    /// 90 for compute capability 9.0.
    pub sm: u32,
    /// The newest CUDA that the driver supports, as in `13.0`.
    pub cuda: String,
    pub l2_bytes: usize,
}

/// The first GPU that `CUDA_VISIBLE_DEVICES` allows, with its primary context current on this thread.
///
/// After a kernel has faulted, every call fails until the process ends.
pub struct Gpu {
    pub(super) api: Api,
    pub info: GpuInfo,
    device: c_int,
    /// The context is current on one thread only.
    context: PhantomData<Handle>,
}

impl Gpu {
    pub fn open() -> Result<Self, DriverError> {
        // SAFETY: this is the driver's name.
        unsafe { Self::open_library(LIBRARY.as_ref()) }
    }

    /// # Safety
    ///
    /// `library` must implement the driver API.
    pub unsafe fn open_library(library: &OsStr) -> Result<Self, DriverError> {
        let cause = |error: libloading::Error| error.source().map_or(error.to_string(), ToString::to_string);
        let api = unsafe { Api::load(library) }.map_err(|error| DriverError::NoDriver(cause(error)))?;
        Self::first_device(api).map_err(|error| DriverError::NoGpu(error.into()))
    }

    fn first_device(api: Api) -> Result<Self, DriverError> {
        let (mut device, mut context) = (0, ptr::null_mut());
        // SAFETY: each pointer is to a local of the declared type.
        unsafe {
            call!(&api, cuInit(0))?;
            call!(&api, cuDeviceGet(&mut device, 0))?;
            let info = describe(&api, device)?;
            call!(&api, cuDevicePrimaryCtxRetain(&mut context, device))?;
            let gpu = Self { api, info, device, context: PhantomData };
            call!(&gpu.api, cuCtxSetCurrent(context))?;
            Ok(gpu)
        }
    }

    /// Waits for all work so far, and reports a kernel's fault.
    pub fn synchronize(&self) -> Result<(), DriverError> {
        // SAFETY: it takes no pointer.
        unsafe { call!(&self.api, cuCtxSynchronize()) }
    }
}

fn describe(api: &Api, device: c_int) -> Result<GpuInfo, DriverError> {
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the pointer is to an `int`.
        unsafe { call!(api, cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value as u32)
    };
    let (mut name, mut version) = ([0_u8; 256], 0);
    // SAFETY: the length is that of the array.
    unsafe {
        call!(api, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
        call!(api, cuDriverGetVersion(&mut version))?;
    }
    Ok(GpuInfo {
        name: up_to_nul(&name),
        sm: 10 * attribute(api::DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(api::DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        cuda: format!("{}.{}", version / 1000, version % 1000 / 10),
        l2_bytes: attribute(api::DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
    })
}

pub(super) fn up_to_nul(text: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(text).map_or(text, CStr::to_bytes)).into_owned()
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: all that lives in the context borrows `self`, and so is gone.
        unsafe { (self.api.cuDevicePrimaryCtxRelease_v2)(self.device) };
    }
}
