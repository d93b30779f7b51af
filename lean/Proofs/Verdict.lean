import Proofs.Beta
import Proofs.Walk
import Verifier.Assessment

/-! An episode's assessment covers each of its steps once, follows a walk, and has no unearned +1. -/
namespace Verifier
variable {submit : Tree} {custom : Custom} {general : Option Workflow} {episode : Episode}
  {annotation : Option Annotation} {case : Case}

/-- Whichever way it was made, a segmentation is used only if it is accepted. -/
theorem segment_is_accepted {workflow : Workflow} {labels initial work segmentation}
    (used : workflow.segment labels initial work = some segmentation) : workflow.accepts segmentation work.length :=
  (Option.filter_eq_some_iff.mp used).2

private theorem outside_covers (name : String) (beta : Beta) (steps : List Observation) :
    (outside name beta steps).flatMap (·.steps) = steps := by
  cases steps <;> simp [outside]

private theorem judgeVisits_covers (steps : List Observation) (visits : List Visit) :
    (judgeVisits case steps visits).flatMap (·.steps) = steps := by
  fun_induction judgeVisits <;> grind [List.take_append_drop, outside_covers]

private theorem observe_steps (facts : List (String × Predicate)) (past : Past) (steps : List Step) :
    (observe submit custom facts past steps).map (·.step) = steps := by
  induction steps generalizing past <;> simp_all [observe]

/-- The visits hold each step of the episode once, in order. -/
theorem visits_cover_the_episode :
    ((assess submit custom general episode annotation).visits.flatMap (·.steps)).map (·.step) = episode.steps := by
  simp only [assess, Workflow.assess]
  repeat' split
  all_goals simp only [List.flatMap_append, outside_covers, judgeVisits_covers,
    List.takeWhile_append_dropWhile, observe_steps]

private theorem outside_beta {name : String} {beta : Beta} {steps : List Observation} {visit : JudgedVisit}
    (listed : visit ∈ outside name beta steps) : visit.beta = beta := by
  grind [outside]

private theorem judgeVisits_met (steps : List Observation) (visits : List Visit) :
    ∀ visit ∈ judgeVisits case steps visits, visit.beta = .met →
      visit.stage ∈ visits.map (·.stage) ∧ Earned case visit.stage visit.steps := by
  fun_induction judgeVisits <;> grind [→ outside_beta, beta_met_iff]

private theorem passedStages_met (steps : List Observation) (taken : Nat) (seen : List Stage) (visits : List Visit) :
    ∀ entry ∈ passedStages case steps taken seen visits, entry.beta = .met →
      ∃ step ∈ steps, step.index = entry.step ∧ Earned case entry.stage [step] := by
  have inPassing : ∀ (stage : Stage) taken entry, stage.inPassing? case (steps.take taken) = some entry →
      entry.beta = .met → ∃ step ∈ steps, step.index = entry.step ∧ Earned case entry.stage [step] := by
    intro stage taken entry found met
    unfold Stage.inPassing? at found
    split at found
    · grind
    · obtain ⟨step, latest, rfl⟩ := Option.map_eq_some_iff.mp found
      exact ⟨step, List.mem_of_mem_take (List.mem_reverse.mp (List.mem_of_find?_eq_some latest)), rfl,
        beta_met_iff.mp met⟩
  fun_induction passedStages with
  | case1 => simp
  | case2 taken seen stage count visits own ih =>
    intro entry listed
    rcases List.mem_append.mp listed with here | later
    · exact inPassing stage taken entry (by grind)
    · exact ih entry later

private theorem assess_case {workflow : Workflow} {labels initial planning work} :
    (workflow.assess case labels initial planning work).case = case := by
  grind [Workflow.assess]

/-- A visit has β = +1 only if it is to a stage of the workflow in force, and its own steps earned it. -/
theorem visit_met_was_earned {assessment : Assessment}
    (assessed : assess submit custom general episode annotation = assessment) :
    ∀ visit ∈ assessment.visits, visit.beta = .met →
      (∃ workflow, applied custom general annotation = some workflow ∧ visit.stage ∈ workflow.stages) ∧
      Earned assessment.case visit.stage visit.steps := by
  subst assessed
  simp only [assess, Workflow.assess]
  repeat' split
  · grind [→ outside_beta]
  · grind [→ outside_beta]
  all_goals
    rename_i used _
    have listed := ((accepts_iff_walk ..).mp (segment_is_accepted used)).1.mem_stages
    intro visit inVerdict met
    rcases List.mem_append.mp inVerdict with planned | worked
    · simp [outside_beta planned] at met
    · have ⟨inWalk, earned⟩ := judgeVisits_met _ _ visit worked met
      exact ⟨⟨_, ‹_›, listed _ inWalk⟩, earned⟩

/-- A stage met in passing has β = +1 only if the step that answers for it earned it. -/
theorem unvisited_met_was_earned {assessment : Assessment}
    (assessed : assess submit custom general episode annotation = assessment) :
    ∀ entry ∈ assessment.unvisited, entry.beta = .met →
      ∃ seen ∈ observe submit custom assessment.case.facts { checks := episode.initialChecks } episode.steps,
        seen.index = entry.step ∧ Earned assessment.case entry.stage [seen] := by
  have missed : ∀ (workflow : Workflow) visits last, ∀ entry ∈ workflow.missed visits last, entry.beta = .unmet := by
    simp [Workflow.missed]
  subst assessed
  simp only [assess, Workflow.assess]
  repeat' split
  · simp
  · simp
  · grind
  · intro entry listed met
    rcases List.mem_append.mp listed with passed | left
    · obtain ⟨seen, inWork, index, earned⟩ := passedStages_met _ _ _ _ entry passed met
      exact ⟨seen, (List.dropWhile_sublist _).subset inWork, index, earned⟩
    · grind

/-- The case that β is decided on has the episode's own outcome. -/
theorem assess_passed : (assess submit custom general episode annotation).case.passed = episode.passed := by
  simp only [assess]
  split <;> simp [assess_case]

end Verifier
