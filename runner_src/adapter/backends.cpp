/* Our delegates as ExecuTorch backends. */
#include <executorch/runtime/backend/interface.h>

#include "adapter/adapter.h"

using namespace executorch::runtime;

namespace {

constexpr size_t MAX_BACKENDS = 4;

class Delegate final : public BackendInterface {
  public:
    kiln_method *method = nullptr;
    const kiln_kernel *kernel = nullptr;

    bool is_available() const override {
        return true;
    }

    /* The payload stays where it is in the program, and the method keeps its description alive. */
    Result<DelegateHandle *> init(BackendInitContext &, FreeableBuffer *payload, ArrayRef<CompileSpec>) const override {
        return payload;
    }

    Error execute(BackendExecutionContext &, DelegateHandle *handle, Span<EValue *> values) const override {
        const auto *payload = static_cast<const FreeableBuffer *>(handle);
        kiln::Call call(method, values);
        call.payload = {static_cast<const uint8_t *>(payload->data()), static_cast<uint32_t>(payload->size()), false};
        return kernel->run(&call) ? Error::Ok : Error::Internal;
    }
};

Delegate delegates[MAX_BACKENDS];

} // namespace

bool kiln::register_backends(kiln_method *method) {
    const kiln_kernel *const table = method->config.kernels;
    for (size_t index = 0; index < MAX_BACKENDS && table[index].name && !table[index].overload; ++index) {
        Delegate &delegate = delegates[index];
        const bool is_new = !delegate.kernel;
        delegate.method = method;
        delegate.kernel = &table[index];
        if (is_new && register_backend({delegate.kernel->name, &delegate}) != Error::Ok) {
            return kiln_require(method, false, "ExecuTorch already has a backend of the same name as ours");
        }
    }
    return true;
}
