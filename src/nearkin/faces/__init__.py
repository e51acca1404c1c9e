"""Face recognition in photos."""

from nearkin.faces.annotation import annotate
from nearkin.faces.enrolment import Enrolment
from nearkin.faces.gallery import Gallery
from nearkin.faces.roster import Match
from nearkin.faces.verification import Verdict, verify

__all__ = ["Enrolment", "Gallery", "Match", "Verdict", "annotate", "verify"]
