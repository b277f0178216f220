// ptxas assembles this bfe to a shift and an SGXT, and its expansion to a shift and a LOP3.
extern "C" __global__ void field(unsigned* words) {
    unsigned nibble;
    asm("bfe.u32 %0, %1, 4, 4;" : "=r"(nibble) : "r"(words[0]));
    words[1] = nibble;
}
