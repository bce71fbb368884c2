// What the experiments share: checked calls, device buffers and a timer.
#ifndef LADDER_MEASURE_CUH
#define LADDER_MEASURE_CUH

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        const cudaError_t error = (call);                                                                              \
        if (error == cudaSuccess) break;                                                                               \
        fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));                                                 \
        exit(1);                                                                                                       \
    } while (0)

// Exits with 77, which test runners read as "skipped", if there is no GPU.
inline cudaDeviceProp open_device() {
    cudaDeviceProp device;
    if (cudaGetDeviceProperties(&device, 0) != cudaSuccess) {
        fprintf(stderr, "this experiment needs a CUDA device\n");
        exit(77);
    }
    printf("%s\n\n", device.name);
    return device;
}

template <class Item> struct Buffer {
    Item *data;
    size_t count;

    explicit Buffer(size_t items) : count(items) {
        CHECK(cudaMalloc(&data, count * sizeof(Item)));
        CHECK(cudaMemset(data, 0xff, count * sizeof(Item)));
    }
    explicit Buffer(const std::vector<Item> &items) : Buffer(items.size()) {
        CHECK(cudaMemcpy(data, items.data(), count * sizeof(Item), cudaMemcpyHostToDevice));
    }
    Buffer(const Buffer &) = delete;
    ~Buffer() { cudaFree(data); }

    std::vector<Item> fetch() const {
        std::vector<Item> items(count);
        CHECK(cudaMemcpy(items.data(), data, count * sizeof(Item), cudaMemcpyDeviceToHost));
        return items;
    }
};

// The median of seven launches. An untimed one before each keeps the device busy while the timed one is queued.
template <class Launch> float milliseconds(Launch launch) {
    float times[7];
    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    for (float &time : times) {
        launch();
        CHECK(cudaEventRecord(start));
        launch();
        CHECK(cudaGetLastError());
        CHECK(cudaEventRecord(stop));
        CHECK(cudaEventSynchronize(stop));
        CHECK(cudaEventElapsedTime(&time, start, stop));
    }
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(stop));
    std::sort(times, times + 7);
    return times[3];
}

#endif
