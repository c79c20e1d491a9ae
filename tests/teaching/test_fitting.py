import torch
import torch.nn.functional as F

import polylm_torch
from polylm_torch.inference.likeness import likeness_for
from polylm_torch.teaching.fitting import Evidence, fit
from tests.helpers import TOY


def test_a_shade_of_a_common_sense_follows_the_five_rows_that_split_it_off():
    torch.manual_seed(0)
    common, shade = torch.eye(96)[:2]
    centres = torch.cat([(common + 0.7 * shade).expand(40, -1), common.expand(600, -1)])
    meanings = F.normalize(centres + 0.05 * torch.randn(640, 96))
    is_firm = torch.arange(640) < 5
    likeness = likeness_for(polylm_torch.load(TOY))._replace(same_sense=0.52)  # as wiki-bert's
    members = fit(Evidence(meanings, 1 + is_firm.long(), is_firm), likeness).members
    assert members[:40, 1].sum() >= 35 and not members[40:, 1].any()
