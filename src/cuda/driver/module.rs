//! Loads modules, and launches their kernels.

use std::ffi::{CString, c_int, c_void};
use std::ptr;

use super::api::{self, DEFAULT_STREAM, Handle};
use super::gpu::{DriverError, Gpu, call, up_to_nul};
use super::memory::DeviceMemory;

const LOG_BYTES: usize = 4096;

pub struct LoadedModule<'g> {
    gpu: &'g Gpu,
    handle: Handle,
}

/// The sizes between `<<<` and `>>>`.
#[derive(Clone, Copy, Debug)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
}

/// A kernel, ready for launches of one size.
pub struct Kernel<'m> {
    gpu: &'m Gpu,
    handle: Handle,
    config: LaunchConfig,
}

impl Gpu {
    /// Loads a whole cubin, or PTX, which the driver compiles.
    pub fn load(&self, image: &[u8]) -> Result<LoadedModule<'_>, DriverError> {
        // The driver takes no length. PTX must end in a NUL, and an ELF header needs its alignment.
        let mut words = vec![0_u64; image.len() / 8 + 1];
        let (mut handle, mut log) = (ptr::null_mut(), [0_u8; LOG_BYTES]);
        let mut options = [api::JIT_ERROR_LOG_BUFFER, api::JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        // A number stands in the place of the pointer.
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
        // SAFETY: `words` is longer than `image`, and both arrays have two entries.
        let loaded = unsafe {
            ptr::copy_nonoverlapping(image.as_ptr(), words.as_mut_ptr().cast(), image.len());
            let image = words.as_ptr().cast();
            call!(&self.api, cuModuleLoadDataEx(&mut handle, image, 2, options.as_mut_ptr(), values.as_mut_ptr()))
        };
        match (loaded, up_to_nul(&log).lines().next()) {
            (Ok(()), _) => Ok(LoadedModule { gpu: self, handle }),
            (Err(DriverError::Call { code: api::ERROR_UNSUPPORTED_PTX_VERSION, .. }), _) => Err(DriverError::NewerPtx),
            (Err(cause), Some(line)) => Err(DriverError::Compiler { cause: cause.into(), log: line.into() }),
            (Err(cause), None) => Err(cause),
        }
    }
}

impl LoadedModule<'_> {
    pub fn kernel(&self, name: &str, config: LaunchConfig) -> Result<Kernel<'_>, DriverError> {
        let (api, name, mut handle) = (&self.gpu.api, c_name(name), ptr::null_mut());
        // SAFETY: the name ends in a NUL, and the module is loaded.
        unsafe {
            call!(api, cuModuleGetFunction(&mut handle, self.handle, name.as_ptr()))?;
            // A kernel gets more than 48 KiB, its static shared memory included, only if it asks.
            if config.shared > 0 {
                let attribute = api::FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                call!(api, cuFuncSetAttribute(handle, attribute, config.shared as c_int))?;
            }
        }
        Ok(Kernel { gpu: self.gpu, handle, config })
    }

    /// The memory of a `.global` variable, unless the compiler has dropped it.
    pub fn variable(&self, name: &str) -> Result<Option<DeviceMemory<'_>>, DriverError> {
        let (name, mut address, mut size) = (c_name(name), 0, 0);
        // SAFETY: the name ends in a NUL, and the module is loaded.
        match unsafe { call!(&self.gpu.api, cuModuleGetGlobal_v2(&mut address, &mut size, self.handle, name.as_ptr())) }
        {
            Err(DriverError::Call { code: api::ERROR_NOT_FOUND, .. }) => Ok(None),
            found => found.map(|()| (size > 0).then_some(DeviceMemory { gpu: self.gpu, address, size })),
        }
    }
}

/// No symbol has a NUL in its name, nor an empty one.
fn c_name(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}

impl Drop for LoadedModule<'_> {
    fn drop(&mut self) {
        // SAFETY: its kernels and variables borrow `self`, and so are gone.
        unsafe { (self.gpu.api.cuModuleUnload)(self.handle) };
    }
}

impl Kernel<'_> {
    /// Queues a launch.
    ///
    /// # Safety
    ///
    /// `parameters` must hold the bytes of each of the kernel's parameters, since the driver reads that many.
    pub unsafe fn launch(&self, parameters: &[Vec<u8>]) -> Result<(), DriverError> {
        let LaunchConfig { grid: [gx, gy, gz], block: [bx, by, bz], shared } = self.config;
        let mut pointers: Vec<*mut c_void> = parameters.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let pointers = if pointers.is_empty() { ptr::null_mut() } else { pointers.as_mut_ptr() };
        let (api, extra) = (&self.gpu.api, ptr::null_mut());
        unsafe {
            call!(api, cuLaunchKernel(self.handle, gx, gy, gz, bx, by, bz, shared, DEFAULT_STREAM, pointers, extra))
        }
    }
}
