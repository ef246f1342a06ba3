from ._catalogue import catalogue as catalogue
from ._demo import digits as digits
from ._demo import payments as payments
from ._result import REPORT_FILES as REPORT_FILES
from ._result import Judged as Judged
from ._result import Result as Result
from ._result import columns_of as columns_of
