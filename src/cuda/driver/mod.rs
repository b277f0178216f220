//! The CUDA driver, loaded at run time. No call here changes a setting of the GPU.

mod api;
mod event;
mod gpu;
mod image;
mod memory;
mod module;

pub use event::Event;
pub use gpu::{DriverError, Gpu, GpuInfo};
pub use image::Image;
pub use memory::{Allocation, DeviceMemory};
pub use module::{Kernel, LaunchConfig, LoadedModule};
