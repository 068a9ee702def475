/* etdump=1 with ExecuTorch's own ETDumpGen. That aborts when a buffer is full, so each event reserves its room first.
 */
#include <cstring>
#include <optional>

#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/runtime/platform/platform.h>

#include "adapter/adapter.h"

extern "C" {
#include "trace/block.h"
}

using executorch::aten::Tensor;
using executorch::etdump::ETDumpGen;
using namespace executorch::runtime;

namespace {

/* Upper bounds of what the FlatBuffer takes. */
constexpr size_t EVENT_SIZE = 96;
constexpr size_t TENSOR_SIZE = 64 + 16 * KILN_MAX_RANK;

constexpr size_t MAX_EVENTS = 8192; /* the builder lists them in its workspace */
constexpr size_t MAX_LIST = 32;
constexpr int64_t NOT_RECORDED = INT64_MIN;

size_t length(const char *name) {
    return name ? std::strlen(name) : 0;
}

class Sink final : public executorch::etdump::DataSinkBase {
  public:
    Result<size_t> write(const void *data, size_t size) override {
        used_ += size;
        return static_cast<size_t>(kiln_block_store(data, size));
    }

    size_t get_used_bytes() const override {
        return used_;
    }

  private:
    size_t used_ = 0;
};

class Tracer final : public ETDumpGen {
  public:
    explicit Tracer(const kiln_trace_config &config)
        : ETDumpGen({config.buffer, config.workspace + std::min(config.event_room, config.size)}) {
        set_data_sink(&sink_);
        set_event_tracer_debug_level(EventTracerDebugLogLevel::kIntermediateOutputs);
    }

    uint32_t last_instruction = 0;

    bool reserve(size_t bytes, ArrayRef<Tensor> tensors = {}) {
        size_t value_bytes = 0;
        for (const Tensor &tensor : tensors) {
            if (tensor.scalar_type() == executorch::aten::ScalarType::BFloat16) { /* which ETDumpGen refuses */
                return false;
            }
            value_bytes += tensor.nbytes();
        }
        const size_t too_many = ++events_ > MAX_EVENTS ? kiln_trace_settings.size : 0;
        return kiln_block_reserve(EVENT_SIZE + bytes + TENSOR_SIZE * tensors.size() + too_many, value_bytes);
    }

    void create_event_block(const char *name) override {
        if (kiln_block_is_open()) {
            ETDumpGen::create_event_block(name);
            for (const char *allocator : {KILN_ALLOCATOR_NAMES}) {
                track_allocator(allocator);
            }
        }
    }

    EventTracerEntry start_profiling(const char *name, ChainID chain, DebugHandle handle) override {
        const size_t prefix = std::strlen(KILN_KERNEL_PREFIX);
        running_ = name && std::strncmp(name, KILN_KERNEL_PREFIX, prefix) == 0 ? name + prefix : name;
        last_instruction = current_debug_handle();
        if (reserve(length(name))) {
            return ETDumpGen::start_profiling(name, chain, handle);
        }
        EventTracerEntry entry{};
        entry.event_id = NOT_RECORDED;
        return entry;
    }

    void end_profiling(EventTracerEntry entry) override {
        if (entry.event_id != NOT_RECORDED) {
            ETDumpGen::end_profiling(entry);
        }
    }

    Result<bool> log_evalue(const EValue &value, LoggedEValueType type) override {
        if (!(type == LoggedEValueType::kProgramOutput ? kiln_block_has_values() : kiln_block_selects(running_))) {
            return false;
        }
        const bool fits = value.isTensor()       ? reserve(0, value.toTensor())
                          : value.isTensorList() ? reserve(0, value.toTensorList())
                                                 : (value.isInt() || value.isBool() || value.isDouble()) && reserve(0);
        return fits ? ETDumpGen::log_evalue(value, type) : Result<bool>(false);
    }

  private:
    Sink sink_;
    const char *running_ = nullptr;
    size_t events_ = 0;
};

/* Each block has a new one, at the address that the method holds. */
std::optional<Tracer> current;

template <typename Value> void trace_value(const char *name, int32_t id, const Value &value, ArrayRef<Tensor> tensors) {
    if (kiln_block_selects(name) && current->reserve(length(name), tensors)) {
        (void)current->log_intermediate_output_delegate(name, name ? kUnsetDelegateDebugIntId : id, value);
    }
}

} // namespace

EventTracer *kiln::tracer() {
    return &*current;
}

uint32_t kiln::traced_instruction() {
    return current->last_instruction;
}

void kiln::trace_arena(size_t size) {
    kiln_trace_allocation(KILN_ARENA, size);
}

uint64_t kiln_trace_now(void) {
    return pal_current_ticks();
}

void kiln_trace_begin_load(void) {
    kiln::start_platform();
    kiln_trace_begin_run(KILN_NOT_BUNDLED, false);
}

/* ETDumpGen does not write the bundled index, because a member of its own hides it. The block's header carries it. */
void kiln_trace_begin_run(int32_t bundled_index, bool with_values) {
    current.emplace(kiln_trace_settings);
    kiln_block_begin(bundled_index, with_values);
}

void kiln_trace_end(kiln_method *) {
    const executorch::etdump::ETDumpResult dump = current->get_etdump_data();
    kiln_block_end(KILN_ETDUMP_FLATBUFFER, dump.buf, dump.size);
}

void kiln_trace_allocation(kiln_allocator allocator, size_t size) {
    if (current->reserve(0)) {
        current->track_allocation(allocator, size);
    }
}

void kiln_trace_span(const char *name, int32_t id, uint64_t start, const void *metadata, size_t size) {
    const uint64_t end = kiln_trace_now();
    if (current->reserve(length(name) + size)) {
        current->log_profiling_delegate(name, name ? kUnsetDelegateDebugIntId : id, start, end, metadata, size);
    }
}

void kiln_trace_tensors(const char *name, int32_t id, kiln_call *call, uint32_t first, uint32_t count) {
    const Span<EValue *> values = static_cast<kiln::Call *>(call)->values;
    if (count == 1) {
        trace_value(name, id, values[first]->toTensor(), values[first]->toTensor());
        return;
    }
    union List { /* a Tensor cannot be made empty */
        List() {
        }
        Tensor tensors[MAX_LIST];
    } list;
    const size_t kept = std::min<size_t>(count, MAX_LIST);
    for (size_t index = 0; index < kept; ++index) {
        new (&list.tensors[index]) Tensor(values[first + index]->toTensor());
    }
    const ArrayRef<Tensor> tensors(list.tensors, kept);
    trace_value(name, id, tensors, tensors);
}

void kiln_trace_int(const char *name, int32_t id, int32_t value) {
    trace_value(name, id, static_cast<int>(value), {});
}

void kiln_trace_bool(const char *name, int32_t id, bool value) {
    trace_value(name, id, value, {});
}

void kiln_trace_double(const char *name, int32_t id, double value) {
    trace_value(name, id, value, {});
}
