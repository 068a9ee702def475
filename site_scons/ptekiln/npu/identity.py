"""The two words by which an NPU identifies itself, and by which a payload names the NPU it was compiled for."""

from ptekiln.npu.bitfields import Field, Word

PRODUCTS = {0: "ethos-u55", 1: "ethos-u65", 2: "ethos-u85"}


class Id(Word):
    version_status = Field(0, 4, int)
    version_minor = Field(4, 4, int)
    version_major = Field(8, 4, int)
    product_major = Field(12, 4, int)
    architecture_patch = Field(16, 4, int)
    architecture_minor = Field(20, 8, int)
    architecture_major = Field(28, 4, int)


class Config(Word):
    log2_macs = Field(0, 4, int)
    stream_version = Field(4, 4, int)
    shared_ram_kib = Field(8, 8, int)
    """The U85 has the next three fields in its place."""
    log2_sram_ports = Field(8, 2, int)
    log2_ext_ports = Field(10, 1, int)
    log2_weight_decoders = Field(12, 2, int)
    product = Field(28, 4, int)

    @property
    def target_name(self) -> str:
        return f"{PRODUCTS.get(self.product, 'unknown')}-{1 << self.log2_macs}"
