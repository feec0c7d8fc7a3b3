#include "report.h"

namespace gpu {
namespace {
struct Pool {
    static INLINE void grow(const site *outer) {
        CALL(in_header, "gpu::(anonymous namespace)::Pool::grow", outer);
    }
};
} // namespace

static INLINE void internal(const site *outer) {
    CALL(Pool::grow, "gpu::internal", outer);
}

template <typename T> struct Tensor {
    void resize(const site *outer);
    static void make(T size);
};

template <typename T> INLINE void Tensor<T>::resize(const site *outer) {
    CALL(internal, "gpu::Tensor<float>::resize", outer);
}

template <typename T> OUTLINE void Tensor<T>::make(T) {
    CALL(Tensor().resize, "gpu::Tensor<float>::make", nullptr);
}

static OUTLINE void local(int, int) {
    CALL(report, "gpu::local", nullptr);
}
} // namespace gpu

int main() {
    gpu::Tensor<float>::make(1);
    gpu::local(1, 2);
}
