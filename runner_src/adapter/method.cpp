/* Load and execute with ExecuTorch, one method at a time. The arena holds the planned buffers and what the runtime
 * allocates as it loads. Scratch is the kernels' temporary memory between NPU partitions, as in Arm's runner. */
#include <cstring>
#include <optional>

#include <executorch/runtime/executor/method.h>
#include <executorch/runtime/executor/program.h>

#include "adapter/adapter.h"

using namespace executorch::runtime;

namespace {

constexpr char METHOD[] = "forward";
constexpr size_t MAX_BUFFERS = 8;

/* An installed ExecuTorch has no header for its own loader of this kind. */
class MemoryLoader final : public DataLoader {
  public:
    MemoryLoader(const uint8_t *data, size_t size) : data_(data), size_(size) {
    }

    Result<FreeableBuffer> load(size_t offset, size_t size, const SegmentInfo &) const override {
        if (!holds(offset, size)) {
            return Error::InvalidProgram;
        }
        return FreeableBuffer(data_ + offset, size, nullptr);
    }

    Error load_into(size_t offset, size_t size, const SegmentInfo &, void *buffer) const override {
        if (!holds(offset, size)) {
            return Error::InvalidProgram;
        }
        std::memcpy(buffer, data_ + offset, size);
        return Error::Ok;
    }

    Result<size_t> size() const override {
        return size_;
    }

  private:
    bool holds(size_t offset, size_t size) const {
        return offset <= size_ && size <= size_ - offset;
    }

    const uint8_t *data_;
    size_t size_;
};

/* Each refers to those before it. */
struct Loaded {
    explicit Loaded(const kiln_config &config)
        : loader(config.program, config.program_size), arena(static_cast<uint32_t>(config.arena_size), config.arena),
          temporary(static_cast<uint32_t>(config.scratch_size), config.scratch) {
    }

    MemoryLoader loader;
    MemoryAllocator arena;
    MemoryAllocator temporary;
    std::optional<Program> program;
    Span<uint8_t> buffers[MAX_BUFFERS];
    std::optional<HierarchicalAllocator> planned;
    std::optional<MemoryManager> memory;
    std::optional<Method> method;
};

std::optional<Loaded> loaded;

bool succeeded(kiln_method *method, Error error, const char *otherwise) {
    kiln_require(method, error != Error::MemoryAllocationFailed,
                 "the arena or scratch is too small for ExecuTorch: set its size in extra_build_flags");
    kiln_require(method, error != Error::OperatorMissing, "the program needs a kernel that is not linked");
    return kiln_require(method, error == Error::Ok, otherwise);
}

bool plan_buffers(kiln_method *method) {
    const Result<MethodMeta> meta = loaded->program->method_meta(METHOD);
    if (!succeeded(method, meta.error(), "the program has no method \"forward\"")) {
        return false;
    }
    const size_t count = meta->num_memory_planned_buffers();
    if (!kiln_require(method, count <= MAX_BUFFERS, "the program plans more than 8 buffers")) {
        return false;
    }
    for (size_t index = 0; index < count; ++index) {
        const auto size = static_cast<size_t>(meta->memory_planned_buffer_size(index).get());
        auto *data = static_cast<uint8_t *>(loaded->arena.allocate(size, KILN_ALIGNMENT));
        if (!succeeded(method, data ? Error::Ok : Error::MemoryAllocationFailed, nullptr)) {
            return false;
        }
        loaded->buffers[index] = {data, size};
    }
    loaded->planned.emplace(Span<Span<uint8_t>>(loaded->buffers, count));
    return true;
}

#ifdef KILN_TRACE
/* The planned buffers, then all that the runtime took for itself. */
void trace_allocations() {
    size_t planned = 0;
    for (const Span<uint8_t> &buffer : loaded->buffers) {
        if (buffer.data()) {
            kiln::trace_arena(buffer.size());
            planned += buffer.size();
        }
    }
    const auto *next = static_cast<const uint8_t *>(loaded->arena.allocate(0, 1));
    kiln::trace_arena(static_cast<size_t>(next - loaded->arena.base_address()) - planned);
}
#endif

bool load_method(kiln_method *method) {
    loaded->memory.emplace(&loaded->arena, &*loaded->planned, &loaded->temporary);
    EventTracer *tracer = nullptr;
    KILN_IF_TRACED(tracer = kiln::tracer());
    Result<Method> result = loaded->program->load_method(METHOD, &*loaded->memory, tracer);
    if (!succeeded(method, result.error(), "ExecuTorch cannot load the method")) {
        return false;
    }
    loaded->method.emplace(std::move(*result));
    KILN_IF_TRACED(trace_allocations());
    return true;
}

} // namespace

kiln_tensor kiln::view_of(kiln_method *method, const EValue &value) {
    kiln_tensor view{};
    if (!kiln_require(method, value.isTensor(), "a value is not a tensor")) {
        return view;
    }
    const executorch::aten::Tensor &tensor = value.toTensor();
    if (!kiln_require(method, tensor.dim() <= KILN_MAX_RANK, "a tensor has too many axes") ||
        !kiln_require(method, tensor.const_data_ptr() || !tensor.numel(), "a tensor has no planned memory")) {
        return view;
    }
    view.data = tensor.mutable_data_ptr();
    view.count = static_cast<size_t>(tensor.numel());
    view.bytes = tensor.nbytes();
    view.dtype = static_cast<kiln_dtype>(tensor.scalar_type());
    view.rank = static_cast<uint32_t>(tensor.dim());
    for (uint32_t axis = 0; axis < KILN_MAX_RANK; ++axis) {
        view.sizes[axis] = axis < view.rank ? static_cast<size_t>(tensor.sizes()[axis]) : 1;
        view.strides[axis] = axis < view.rank ? static_cast<size_t>(tensor.strides()[axis]) : 1;
    }
    return view;
}

bool kiln_load(kiln_method *method, const kiln_config *config) {
    *method = kiln_method{};
    method->config = *config;
    kiln::start_platform();
    return kiln::register_backends(method) && kiln::register_operators(method) && kiln_reset_state(method);
}

/* ExecuTorch gives buffers their initial values only as it loads. */
bool kiln_reset_state(kiln_method *method) {
    loaded.emplace(method->config);
    Result<Program> program = Program::load(&loaded->loader);
    if (!succeeded(method, program.error(), "there is no whole ExecuTorch program at this address")) {
        return false;
    }
    loaded->program.emplace(std::move(*program));
    return plan_buffers(method) && load_method(method);
}

bool kiln_execute(kiln_method *method) {
#ifdef KILN_TRACE /* stepping makes no event block */
    const Error error = loaded->method->execute();
    method->instruction = kiln::traced_instruction();
    return succeeded(method, error, "a kernel failed");
#else
    Error error = Error::Ok;
    for (method->instruction = 0; (error = loaded->method->step()) == Error::Ok;) {
        ++method->instruction;
    }
    return succeeded(method, error == Error::EndOfMethod ? loaded->method->reset_execution() : error,
                     "a kernel failed");
#endif
}

uint32_t kiln_input_count(kiln_method *) {
    return static_cast<uint32_t>(loaded->method->inputs_size());
}

uint32_t kiln_output_count(kiln_method *) {
    return static_cast<uint32_t>(loaded->method->outputs_size());
}

/* The only way to write an input in place. set_input would need a second copy of it. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

bool kiln_input(kiln_method *method, uint32_t index, kiln_tensor *tensor) {
    *tensor = kiln::view_of(method, loaded->method->mutable_input(index));
    return !method->error;
}

bool kiln_output(kiln_method *method, uint32_t index, kiln_tensor *tensor) {
    *tensor = kiln::view_of(method, loaded->method->get_output(index));
    return !method->error;
}
