import argparse

from benchmarks.detector import changes, hard_days, lab, papers, peers, real, speed, stress, trust

SECTIONS = {
    function.__name__: function
    for function in (
        *(real.real, real.others, real.transfer, stress.stress, real.architectures, peers.peers),
        *(lab.lab, lab.fusion, papers.papers, hard_days.hard_days),
        *(trust.poisoning, trust.ramps, trust.searching, changes.changes, speed.speed),
    )
}

parser = argparse.ArgumentParser("python -m benchmarks.detector", description="Measure the detector.")
parser.add_argument("sections", metavar="SECTION", nargs="*", help=f"of {', '.join(SECTIONS)} (default: all)")
names = parser.parse_args().sections or list(SECTIONS)
if unknown := set(names) - set(SECTIONS):
    parser.error(f"there is no section {min(unknown)}")
for name in names:
    SECTIONS[name]()
