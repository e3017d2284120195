"""mothur's alignments, in which ``.`` pads the ends and ``-`` is a gap inside."""

from q2_types.feature_data import AlignedDNAFASTAFormat

from q2_otukernel.clustering.peer_formats.common import PeerFormat
from q2_otukernel.common.fasta import read_fasta, write_fasta
from q2_otukernel.core.sequences.encoding import GAPS, Sequences


class MothurAlignmentFormat(PeerFormat):
    """An export. ``LenientFASTAFormat`` imports such a file."""


def _padded(text: bytes) -> bytes:
    width, end = len(text), len(text.rstrip(GAPS))
    return text.strip(GAPS).replace(b".", b"-").rjust(end, b".").ljust(width, b".")


def _export(data: AlignedDNAFASTAFormat) -> MothurAlignmentFormat:
    sequences, result = read_fasta(data.path, aligned=True), MothurAlignmentFormat()
    padded = [_padded(text) for text in sequences.texts()]
    write_fasta(Sequences.of(sequences.ids, padded, aligned=True), result.path)
    return result


TRANSFORMERS = [_export]
