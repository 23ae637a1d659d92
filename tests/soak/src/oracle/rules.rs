//! Everything that the oracle requires, and the guarantee that each rule belongs to.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guarantee {
    CompleteReads = 1,
    ExactRequests,
    RecordedCause,
    NoLoss,
    Verified,
    NoNeedlessWrites,
    NothingElseChanged,
    AtMostOnce,
    NoFights,
    NoStarvation,
    ShownIsWhatRuns = 13,
    /// Pauses, the calendar and the order of work are obeyed.
    Obeys,
    /// In the end, everything is repaired or held with a true reason.
    Converges,
}

macro_rules! rules {
    ($($guarantee:ident: $($rule:ident),+;)+) => {
        /// One rule for each check, so that a test can show that very check failing.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Rule {
            $($($rule),+),+
        }

        impl Rule {
            pub fn guarantee(self) -> Guarantee {
                match self {
                    $($(Self::$rule)|+ => Guarantee::$guarantee),+
                }
            }
        }
    };
}

rules! {
    CompleteReads: ReadsAreFresh;
    ExactRequests: RequestIsARepair, DropTargetRetainsStacks, DropTargetReachesNoInstance, AccountsAreFiltered,
        OuIsRight, RootIsASecondTry, OnlyNamedInstancesAreReached, NoResourceIsSkipped, PlainStackIsOnlyRestored,
        UnlistedStackIsNeverChanged, OneStackIsDeletedUnforced;
    RecordedCause: DroppedTargetWasCovered, RemovalHasACause, GraceIsOver, DeletionCanSucceed;
    NoLoss: DataIsKept, CustomResourceIsLeftAlone, ProtectedAccountLosesNothing, CapHolds, AccountWideResourceIsKept,
        RoleInUseIsKept, OutputInUseIsKept, RetainedResourceIsInLedger, CanaryStopsTheRest, TwoFailedCreationsStopTheRest,
        GentleRepairIsTriedFirst, DenialLeadsToNoRebuild, ModeOfOriginApplies, RejectedActionDoesNotRun,
        DetachedStackIsInLedger, KeptDataStays, StackLeftBehindIsAccountedFor;
    Verified: ClaimIsTrue;
    NoNeedlessWrites: WriteMendsAFault, WriteIsPermitted, FurtherRunWritesNothing;
    NothingElseChanged: MaskIsNotWritten, TaggingPushesNoRollout, DescriptionAndRolesAreKept,
        UpdatePushesNoRollout, CreationHasDeclaredOverride, RebuildKeepsOverrides, ReturnKeepsOverrides,
        ForeignOverridesAreKept, SetDefinitionIsKept, StackValuesAreKept, OutsideEditsAreKept, LogIsKept,
        NoValueIsTold, NoChangeSetIsLeft, EditOnlyRetains;
    AtMostOnce: OperationIdIsNew, SetIsIdle, IntentIsStoredFirst;
    NoFights: ThreeAttemptsADay, JanitorIsNamed, RemovedInstanceStaysRemoved;
    NoStarvation: HalfOfEachQuota;
    ShownIsWhatRuns: ShownRepairRuns, ShownHoldStays, LossWasShown;
    Obeys: PauseIsObeyed, CalendarIsObeyed, StopWasAskedFor, DependsOnIsFollowed, RegionsGoInOrder;
    Converges: SweepsFinish, NoEventIsGivenUp, NoRunReportsABug, NoFaultIsOverlooked, OpenFindingIsTrue,
        HoldIsTrue, RootIsTriedBeforeGivingUp, PeopleAreTold, MovingOperationIsNotStuck;
}

#[derive(Debug)]
pub struct Violation {
    pub rule: Rule,
    pub what: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, what } = self;
        match rule.guarantee() {
            Guarantee::Obeys => write!(f, "obedience ({rule:?}): {what}"),
            Guarantee::Converges => write!(f, "convergence ({rule:?}): {what}"),
            invariant => write!(f, "invariant {} ({rule:?}): {what}", invariant as u8),
        }
    }
}
