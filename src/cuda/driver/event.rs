//! Timestamps that the GPU takes.

use std::ptr;

use super::api::{DEFAULT_STREAM, EVENT_DEFAULT, Handle};
use super::gpu::{DriverError, Gpu, call};

pub struct Event<'g> {
    gpu: &'g Gpu,
    handle: Handle,
}

impl Gpu {
    pub fn event(&self) -> Result<Event<'_>, DriverError> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a `CUevent`.
        unsafe { call!(&self.api, cuEventCreate(&mut handle, EVENT_DEFAULT)) }?;
        Ok(Event { gpu: self, handle })
    }
}

impl Event<'_> {
    /// Queues the timestamp.
    pub fn record(&self) -> Result<(), DriverError> {
        // SAFETY: the event exists.
        unsafe { call!(&self.gpu.api, cuEventRecord(self.handle, DEFAULT_STREAM)) }
    }

    /// Fails unless the GPU has passed both events.
    pub fn microseconds_since(&self, start: &Event) -> Result<f64, DriverError> {
        let mut milliseconds = 0.0;
        // SAFETY: both events exist.
        unsafe { call!(&self.gpu.api, cuEventElapsedTime(&mut milliseconds, start.handle, self.handle)) }?;
        Ok(f64::from(milliseconds) * 1000.0)
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: the event exists.
        unsafe { (self.gpu.api.cuEventDestroy_v2)(self.handle) };
    }
}
