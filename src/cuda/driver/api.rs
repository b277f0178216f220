//! The part of the CUDA driver API that is used, as `cuda.h` declares it.

use std::ffi::{OsStr, c_char, c_int, c_uint, c_void};

use libloading::Library;

/// `CUresult`.
pub type Code = c_int;
/// `CUcontext`, `CUmodule`, `CUfunction`, `CUevent` or `CUstream`.
pub type Handle = *mut c_void;
/// `CUdeviceptr`.
pub type Address = u64;

pub const SUCCESS: Code = 0;
pub const ERROR_UNSUPPORTED_PTX_VERSION: Code = 222;
pub const ERROR_NOT_FOUND: Code = 500;

pub const DEVICE_ATTRIBUTE_L2_CACHE_SIZE: c_int = 38;
pub const DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub const DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub const FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const JIT_ERROR_LOG_BUFFER: c_int = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
pub const EVENT_DEFAULT: c_uint = 0;

/// All work goes to this stream, so it runs in the order of the calls.
pub const DEFAULT_STREAM: Handle = std::ptr::null_mut();

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        /// Each name is the exported symbol. Where `cuda.h` maps a name to `_v2`, the plain symbol has 32-bit sizes.
        #[expect(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> Code,)*
        }

        impl Api {
            /// # Safety
            ///
            /// `library` must implement the driver API.
            pub unsafe fn load(library: &OsStr) -> Result<Self, libloading::Error> {
                // The driver starts threads of its own, so it is never unloaded.
                let library = Box::leak(Box::new(unsafe { Library::new(library) }?));
                Ok(Self { $($name: *unsafe { library.get(stringify!($name)) }?,)* })
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(Code, *mut *const c_char);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuCtxSetCurrent(Handle);
    cuCtxSynchronize();
    cuModuleLoadDataEx(*mut Handle, *const c_void, c_uint, *mut c_int, *mut *mut c_void);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut Address, *mut usize, Handle, *const c_char);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuMemAlloc_v2(*mut Address, usize);
    cuMemFree_v2(Address);
    cuMemcpyHtoD_v2(Address, *const c_void, usize);
    cuMemcpyDtoH_v2(*mut c_void, Address, usize);
    cuMemcpyDtoDAsync_v2(Address, Address, usize, Handle);
    cuMemsetD8Async(Address, u8, usize, Handle);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void
    );
    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    // The `_v2` of CUDA 12.8 takes the same arguments, and older drivers lack it.
    cuEventElapsedTime(*mut f32, Handle, Handle);
}
