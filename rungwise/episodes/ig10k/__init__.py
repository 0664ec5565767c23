"""IG-10K (Zhou et al., arXiv:2608.22301): its set names, index, depth, masks and hands."""

from rungwise.episodes.ig10k.index import Index, read_index
from rungwise.episodes.ig10k.names import SetName
from rungwise.episodes.ig10k.recordings import Hand, IgDataset, decode_depth, encode_depth

__all__ = ["Hand", "IgDataset", "Index", "SetName", "decode_depth", "encode_depth", "read_index"]
