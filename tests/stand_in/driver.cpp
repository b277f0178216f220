// Stands in for the driver of CUDA 13.0 with an sm_90 GPU. It is compiled against cuda.h, so its signatures, symbols and
// constants are the driver's. A call with wrong arguments or out of order aborts, and it has no call that changes a setting.
//
// Time is simulated: the host is slow to launch, the GPU starts with low clocks, and a warm L2 cache halves a kernel's time.
//
// A kernel runs the steps of a comment `// stand-in NAME: STEP NUMBER ...` on its arguments (in, out, bytes), unless
// the test has set an executor:
//
//   time N       takes N microseconds, and not 10
//   copy 0       copies `in` to `out`
//   flip N       inverts byte N of `out`, which may lie outside it
//   race N       sets byte N of `out` to a number that changes with each launch
//   variable N   adds N to the variable `total`
//   fresh 0      requires that `out` starts with the same bytes at each launch
//   aligned N    requires that N is the alignment of `out`
//   print 0, fault 0, hang 0, crash 0
#include <cuda.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <type_traits>

#define REQUIRE(condition) \
    if (!(condition)) fprintf(stderr, "stand-in: %s requires %s\n", __func__, #condition), abort()

// Starts each call that needs a context. A fault lasts for the rest of the process.
#define ENTER()            \
    REQUIRE(is_current);   \
    host_clock += CALL_US; \
    if (has_faulted) return CUDA_ERROR_ILLEGAL_ADDRESS

struct CUctx_st {};

struct CUfunc_st {
    CUmodule module;
    std::string steps;
    unsigned most_shared = 48 << 10;
    std::string first_output;
};

struct CUmod_st {
    std::string image;
    std::map<std::string, CUfunc_st> functions;
    CUdeviceptr total = 0;
};

struct CUevent_st {
    double time = -1;
};

using Executor = void (*)(const char* ptx, unsigned blocks, unsigned threads, void** parameters);

namespace {

constexpr CUdevice DEVICE = 7;  // Not its ordinal.
constexpr size_t L2_BYTES = 50 << 20, MEMORY_BYTES = 1 << 30;
constexpr double CALL_US = 3, LAUNCH_US = 30, RAMP_US = 20e3, BYTES_PER_US = 3e6;

CUctx_st context;
bool is_initialized, is_retained, is_current, will_fault, has_faulted, will_hang, is_l2_warm;
double host_clock, gpu_clock, busy_time;
unsigned launches;
std::map<CUdeviceptr, size_t> allocations;
size_t allocated;
std::set<CUmodule> modules;
std::set<CUfunction> functions;
std::set<CUevent> events;
Executor executor;

char* bytes(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

bool is_allocated(CUdeviceptr address, size_t size) {
    auto after = allocations.upper_bound(address);
    return after != allocations.begin() && address + size <= std::prev(after)->first + std::prev(after)->second;
}

void enqueue(double duration) {
    gpu_clock = std::max(gpu_clock, host_clock) + duration;
    busy_time += duration;
}

CUresult wait() {
    while (will_hang) pause();
    host_clock = std::max(host_clock, gpu_clock);
    has_faulted = will_fault;
    return has_faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

bool is_cubin(const void* image) { return strncmp(static_cast<const char*>(image), "\177ELF", 4) == 0; }

// A cubin ends with its section headers or its program headers.
size_t cubin_size(const char* image) {
    const auto field = [&](int offset, int size) {
        size_t value = 0;
        return memcpy(&value, image + offset, size), value;
    };
    return std::max(field(32, 8) + field(54, 2) * field(56, 2), field(40, 8) + field(58, 2) * field(60, 2));
}

double number_after(const std::string& text, const char* key) { return atof(&text.at(text.find(key) + strlen(key))); }

// Returns the kernel's time.
double run_steps(CUfunction function, void** parameters) {
    double time = 10;
    std::istringstream steps(function->steps);
    std::string step;
    for (long number; steps >> step >> number;) {
        const CUdeviceptr in = *static_cast<CUdeviceptr*>(parameters[0]), out = *static_cast<CUdeviceptr*>(parameters[1]);
        const unsigned size = *static_cast<unsigned*>(parameters[2]);
        REQUIRE(is_allocated(in, size) && is_allocated(out, size));
        if (step == "time") time = number;
        else if (step == "copy") memcpy(bytes(out), bytes(in), size);
        else if (step == "flip") bytes(out)[number] ^= 0xff;
        else if (step == "race") bytes(out)[number] = launches;
        else if (step == "variable") *bytes(function->module->total) += number;
        else if (step == "print") puts("\"Done\""), fflush(stdout), fputs("a line without an end", stderr);
        else if (step == "fault") will_fault = true;
        else if (step == "hang") will_hang = true;
        else if (step == "crash") _exit(9);
        else if (step == "aligned") {
            REQUIRE((out & -out) == CUdeviceptr(number));
        } else {
            REQUIRE(step == "fresh");
            if (function->first_output.empty()) function->first_output.assign(bytes(out), size);
            REQUIRE(function->first_output == std::string(bytes(out), size));
        }
    }
    return time;
}

}  // namespace

extern "C" void standInSetExecutor(Executor function) { executor = function; }

CUresult cuGetErrorName(CUresult error, const char** name) {
#define NAME(code) {code, #code}
    const std::map<CUresult, const char*> names = {
        NAME(CUDA_ERROR_NO_DEVICE),     NAME(CUDA_ERROR_ILLEGAL_ADDRESS), NAME(CUDA_ERROR_INVALID_PTX),
        NAME(CUDA_ERROR_OUT_OF_MEMORY), NAME(CUDA_ERROR_INVALID_VALUE),
    };
    *name = names.count(error) ? names.at(error) : nullptr;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags) {
    REQUIRE(flags == 0);
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    is_initialized = !visible || *visible;
    return is_initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) { return *version = 13000, CUDA_SUCCESS; }

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    REQUIRE(is_initialized && ordinal == 0);
    return *device = DEVICE, CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
    REQUIRE(is_initialized && device == DEVICE);
    strncpy(name, "Stand-in <GPU>", length);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    const std::map<CUdevice_attribute, int> values = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, L2_BYTES},
    };
    REQUIRE(is_initialized && device == DEVICE && values.count(attribute));
    return *value = values.at(attribute), CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* retained, CUdevice device) {
    REQUIRE(is_initialized && device == DEVICE && !is_retained);
    is_retained = true;
    return *retained = &context, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    REQUIRE(device == DEVICE && is_retained);
    REQUIRE(has_faulted || (allocations.empty() && modules.empty() && events.empty()));
    is_retained = is_current = false;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext current) {
    REQUIRE(is_retained && current == &context);
    return is_current = true, CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
    ENTER();
    return wait();
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
    ENTER();
    REQUIRE(size > 0);
    if (size > MEMORY_BYTES - allocated) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = reinterpret_cast<CUdeviceptr>(aligned_alloc(256, (size + 255) / 256 * 256));
    if (size < L2_BYTES) memset(bytes(*address), rand(), size);
    allocated += allocations[*address] = size;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTER();
    REQUIRE(allocations.count(address));
    allocated -= allocations.extract(address).mapped();
    free(bytes(address));
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
    ENTER();
    REQUIRE(is_allocated(to, size));
    memcpy(bytes(to), from, size);
    is_l2_warm = true;
    return wait();
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
    ENTER();
    REQUIRE(is_allocated(from, size));
    memcpy(to, bytes(from), size);
    return wait();
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER();
    REQUIRE(is_allocated(to, size) && is_allocated(from, size) && to != from && !stream);
    memcpy(bytes(to), bytes(from), size);
    enqueue(2 * size / BYTES_PER_US);
    is_l2_warm = true;
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream) {
    ENTER();
    REQUIRE(is_allocated(to, size) && !stream);
    // Nothing reads the memory that flushes the cache, and writing it would slow the tests.
    if (size < L2_BYTES) memset(bytes(to), byte, size);
    enqueue(size / BYTES_PER_US);
    is_l2_warm &= size < 2 * L2_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
    ENTER();
    REQUIRE(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    char* log = static_cast<char*>(values[0]);
    const size_t log_size = reinterpret_cast<size_t>(values[1]);
    memset(log, 0, log_size);
    values[1] = nullptr;
    const char* start = static_cast<const char*>(image);
    const std::string text(start, is_cubin(image) ? cubin_size(start) : strlen(start));
    if (is_cubin(image)) {
        REQUIRE(reinterpret_cast<size_t>(image) % 8 == 0);
    } else {
        REQUIRE(std::all_of(text.begin(), text.end(), isascii));
        if (number_after(text, ".version") > 9.0 || text.find("stand-in is too old") != text.npos) {
            return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
        }
        if (number_after(text, ".target sm_") > 90 || text.find("stand-in refuses") != text.npos) {
            snprintf(log, log_size, "ptxas fatal: refused\nmore");
            return CUDA_ERROR_INVALID_PTX;
        }
    }
    modules.insert(*module = new CUmod_st{text});
    if (text.find(".b32 total;") == text.npos) return CUDA_SUCCESS;
    cuMemAlloc(&(*module)->total, 4);
    return cuMemsetD8Async((*module)->total, 0, 4, nullptr);
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER();
    REQUIRE(modules.erase(module));
    for (auto& [name, function] : module->functions) functions.erase(&function);
    if (module->total) cuMemFree(module->total);
    delete module;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
    ENTER();
    REQUIRE(modules.count(module));
    if (!module->total || strcmp(name, "total")) return CUDA_ERROR_NOT_FOUND;
    return *address = module->total, *size = 4, CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    ENTER();
    REQUIRE(modules.count(module));
    const std::string &image = module->image, key = std::string("// stand-in ") + name + ":";
    REQUIRE(image.find(is_cubin(image.data()) ? std::string(".text.") + name + '\0' : std::string(".entry ") + name + "(") != image.npos);
    functions.insert(*function = &module->functions[name]);
    (*function)->module = module;
    if (const size_t at = image.find(key); at != image.npos) {
        (*function)->steps = image.substr(at + key.size(), image.find('\n', at) - at - key.size());
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    ENTER();
    REQUIRE(functions.count(function) && attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    if (value < 0 || value > 227 << 10) return CUDA_ERROR_INVALID_VALUE;
    return function->most_shared = value, CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void** parameters, void** extra) {
    ENTER();
    REQUIRE(functions.count(function) && shared <= function->most_shared && !stream && !extra);
    REQUIRE(gx && gy && gz && std::max(gy, gz) < 65536 && bx && by && bz && bx * by * bz <= 1024 && bz <= 64);
    if (executor) executor(function->module->image.c_str(), gx * gy * gz, bx * by * bz, parameters);
    const double time = run_steps(function, parameters), jitter = 1 + 0.001 * (launches++ * 7 % 11 - 5.0);
    host_clock += LAUNCH_US;
    enqueue(time * jitter * (is_l2_warm ? 0.5 : 1) * (busy_time < RAMP_US ? 3 : 1));
    is_l2_warm = true;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    ENTER();
    REQUIRE(flags == CU_EVENT_DEFAULT);
    return events.insert(*event = new CUevent_st), CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    ENTER();
    REQUIRE(events.erase(event));
    return delete event, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER();
    REQUIRE(events.count(event) && !stream);
    enqueue(0);
    return event->time = gpu_clock, CUDA_SUCCESS;
}

// The driver still exports the first version, which cuda.h hides.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    ENTER();
    REQUIRE(events.count(start) && events.count(end));
    REQUIRE(0 <= start->time && start->time <= end->time && end->time <= host_clock);
    return *milliseconds = (end->time - start->time) / 1000, CUDA_SUCCESS;
}
static_assert(std::is_same_v<decltype(cuEventElapsedTime), decltype(cuEventElapsedTime_v2)>);
