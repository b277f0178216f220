//! Device memory.

use std::ops::Deref;

use super::api::DEFAULT_STREAM;
use super::gpu::{DriverError, Gpu, call};

/// A range of device memory: an allocation, or a module's variable.
pub struct DeviceMemory<'g> {
    pub(super) gpu: &'g Gpu,
    pub(super) address: u64,
    pub(super) size: usize,
}

impl DeviceMemory<'_> {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Replaces all the contents. Later work sees them.
    pub fn upload(&self, bytes: &[u8]) -> Result<(), DriverError> {
        assert_eq!(bytes.len(), self.size);
        // SAFETY: the driver has read `bytes` when the call returns.
        unsafe { call!(&self.gpu.api, cuMemcpyHtoD_v2(self.address, bytes.as_ptr().cast(), self.size)) }
    }

    /// Waits for all work so far, and gives the contents.
    pub fn download(&self) -> Result<Vec<u8>, DriverError> {
        let mut bytes = vec![0_u8; self.size];
        // SAFETY: the driver has written `bytes` when the call returns.
        unsafe { call!(&self.gpu.api, cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), self.address, self.size)) }?;
        Ok(bytes)
    }

    /// Queues a copy from memory of the same size.
    pub fn copy_from(&self, source: &DeviceMemory) -> Result<(), DriverError> {
        assert_eq!(source.size, self.size);
        // SAFETY: it takes no host pointer.
        unsafe { call!(&self.gpu.api, cuMemcpyDtoDAsync_v2(self.address, source.address, self.size, DEFAULT_STREAM)) }
    }

    /// Queues a write of `byte` to every byte.
    pub fn fill(&self, byte: u8) -> Result<(), DriverError> {
        // SAFETY: it takes no host pointer.
        unsafe { call!(&self.gpu.api, cuMemsetD8Async(self.address, byte, self.size, DEFAULT_STREAM)) }
    }
}

/// Device memory that is freed with this value.
pub struct Allocation<'g>(DeviceMemory<'g>);

impl Gpu {
    /// The driver refuses a `size` of zero.
    pub fn allocate(&self, size: usize) -> Result<Allocation<'_>, DriverError> {
        let mut address = 0;
        // SAFETY: the pointer is to a `CUdeviceptr`.
        unsafe { call!(&self.api, cuMemAlloc_v2(&mut address, size)) }?;
        Ok(Allocation(DeviceMemory { gpu: self, address, size }))
    }
}

impl<'g> Deref for Allocation<'g> {
    type Target = DeviceMemory<'g>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // SAFETY: the address came from `cuMemAlloc`.
        unsafe { (self.gpu.api.cuMemFree_v2)(self.address) };
    }
}
